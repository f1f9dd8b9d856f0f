#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace ferry::detail {

namespace fs = std::filesystem;

/// An open file. Every call does all that it was asked to, or throws with the file's name.
class File {
 public:
  File(fs::path path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  /// Closes without a check: call `sync` first on a file that was written.
  ~File();

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  void read(void* to, std::size_t bytes, std::size_t offset) const;
  void write(const void* from, std::size_t bytes, std::size_t offset) const;
  [[nodiscard]] std::size_t size() const;
  void sync() const;
  void truncate(std::size_t bytes) const;
  enum class Lock { kTaken, kHeldByAnother, kUnsupported };
  /// Tries to lock the file until it is closed.
  [[nodiscard]] Lock lock() const;
  /// Whether its path still leads to this file.
  [[nodiscard]] bool is_at_its_path() const;

 private:
  fs::path path_;
  int descriptor_;
};

std::string read_file(const fs::path& path);
/// At most `count`.
std::string first_bytes_of(const fs::path& path, std::size_t count);
void write_file(const fs::path& path, std::string_view text);
/// Writes over what is there without emptying it first, so that two writers of the same bytes do no harm.
void write_in_place(const fs::path& path, std::string_view bytes);
void make_folders(const fs::path& path);
/// Before opening what another node has just made. NFS remembers that a name was missing until its folder is opened.
void look_again_for(const fs::path& path);
/// A pattern for `glob`, in which the leading folders that exist stand for themselves, whatever is in their names.
std::string with_plain_folders(const std::string& pattern);
void rename_file(const fs::path& from, const fs::path& to);
/// Renames a file, and syncs its folder.
void rename_durably(const fs::path& from, const fs::path& to);
/// The one spelling of a path that may not exist yet, with links resolved.
fs::path true_path(const fs::path& path);
/// `path` with its size and modification time, to notice that it has changed. For a folder, those of all its files.
std::string file_stamp(const fs::path& path);

/// A new folder, removed with its contents unless it has been renamed.
class TemporaryFolder {
 public:
  /// The name is `prefix` and six random characters.
  explicit TemporaryFolder(const fs::path& prefix);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace ferry::detail
