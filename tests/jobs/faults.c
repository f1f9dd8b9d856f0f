// Preloaded into ferry, it counts the calls that change an output's files, and makes one of them go wrong.
//   FAULT_AT    the number of that call in each process, from 1
//   FAULT_HOW   fail (that call), full (that call and all later ones), kill, or a signal's number
//   FAULT_RANK  the only rank that it happens to
//   FAULT_LOG   a file that gets a line for each call: what, inode, offset, bytes
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const char* setting(const char* name) { return getenv(name) ? getenv(name) : ""; }

// The work on an output, or the working folder that holds it.
static int is_watched(int fd) {
  char link[32], path[4096] = "", folder[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) < 0 || !getcwd(folder, sizeof folder)) return 0;
  return strstr(path, ".partial") ? !strstr(path, ".lock") : strcmp(path, folder) == 0;
}

static void note(const char* what, int fd, long offset, long bytes) {
  struct stat status = {0};
  fstat(fd, &status);
  const int log = open(setting("FAULT_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);
  dprintf(log, "%s %lu %ld %ld\n", what, (unsigned long)status.st_ino, offset, bytes);
  close(log);
}

static int goes_wrong(void) {
  static atomic_int calls;
  const int call = ++calls, at = atoi(setting("FAULT_AT"));
  const char *how = setting("FAULT_HOW"), *rank = getenv("FAULT_RANK");
  if (at == 0 || call < at || (call > at && strcmp(how, "full") != 0)) return 0;
  if (rank && strcmp(rank, setting("OMPI_COMM_WORLD_RANK")) != 0) return 0;
  if (strcmp(how, "kill") == 0) raise(SIGKILL);
  if (atoi(how) > 0) return raise(atoi(how));
  errno = ENOSPC;
  return 1;
}

ssize_t pwrite(int fd, const void* data, size_t bytes, off_t offset) {
  if (!is_watched(fd)) return REAL(pwrite)(fd, data, bytes, offset);
  note("write", fd, offset, (long)bytes);
  if (!goes_wrong()) return REAL(pwrite)(fd, data, bytes, offset);
  REAL(pwrite)(fd, data, bytes / 2, offset);  // A disk fills in the middle of a write.
  errno = ENOSPC;
  return -1;
}

ssize_t pwrite64(int fd, const void* data, size_t bytes, off_t offset) { return pwrite(fd, data, bytes, offset); }

int fsync(int fd) {
  if (!is_watched(fd)) return REAL(fsync)(fd);
  if (goes_wrong()) return -1;
  note("sync", fd, 0, 0);
  return 0;  // The log decides what a test keeps, so the disk need not be waited for.
}

int ftruncate(int fd, off_t bytes) {
  if (!is_watched(fd)) return REAL(ftruncate)(fd, bytes);
  note("truncate", fd, bytes, 0);
  return goes_wrong() ? -1 : REAL(ftruncate)(fd, bytes);
}

int ftruncate64(int fd, off_t bytes) { return ftruncate(fd, bytes); }

int rename(const char* from, const char* to) {
  if (!strstr(from, ".partial")) return REAL(rename)(from, to);
  note("rename", -1, 0, 0);
  return goes_wrong() ? -1 : REAL(rename)(from, to);
}
