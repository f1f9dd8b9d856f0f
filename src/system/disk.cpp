#include "system/disk.hpp"

#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

namespace ferry::detail {
namespace {

// By their magic numbers, since linux/magic.h lacks those that are not in the kernel's tree.
constexpr std::array<std::uint32_t, 14> kCompressingSystems{
    0x2FC12FC1,  // ZFS
    0x9123683E,  // btrfs
    0xCA451A4E,  // bcachefs
    0xF2F52010,  // F2FS
    0x5346544E,  // NTFS
    0x7366746E,  // NTFS3
    0x65735546,  // FUSE
    0x01021997,  // 9P
    0x00006969,  // NFS
    0xFF534D42,  // CIFS
    0xFE534D42,  // SMB2
    0x00C36400,  // Ceph
    0x0BD00BD0,  // Lustre, which may be on ZFS
    0x19830326,  // BeeGFS, likewise
};

std::size_t blocks_of(const fs::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? static_cast<std::size_t>(status.st_blocks) * 512 : 0;
}

}  // namespace

std::optional<Disk> disk_of(const fs::path& folder) {
  std::error_code unknown;
  fs::path existing = fs::absolute(folder.empty() ? "." : folder, unknown);
  struct stat status{};
  while (::stat(existing.c_str(), &status) != 0) {
    if (!existing.has_relative_path()) return std::nullopt;
    existing = existing.parent_path();
  }
  struct statfs system{};
  if (::statfs(existing.c_str(), &system) != 0 || system.f_blocks == 0) return std::nullopt;
  // As `df` has it. Even root may not be able to use the blocks that are reserved, and a job should not.
  const std::size_t blocks = system.f_bavail;
  return Disk{status.st_dev, blocks * static_cast<std::size_t>(system.f_frsize),
              std::ranges::count(kCompressingSystems, static_cast<std::uint32_t>(system.f_type)) > 0};
}

std::size_t bytes_on_disk(const fs::path& path) {
  std::size_t bytes = blocks_of(path);
  std::error_code error;
  for (fs::recursive_directory_iterator at(path, error), end; !error && at != end; at.increment(error))
    bytes += blocks_of(*at);
  return bytes;
}

}  // namespace ferry::detail
