#include "ingress/connectors/filesystem/location.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace penstock::ingress {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kFileMode = 0666, kFolderMode = 0777;  // Less the umask.

std::string_view WithoutScheme(std::string_view text) {
  for (const std::string_view scheme : {"file://localhost/", "file:///", "file:/"}) {
    if (text.starts_with(scheme) && !text.substr(scheme.size()).starts_with('/'))
      return text.substr(scheme.size() - 1);
  }
  if (const size_t end = text.find("://"); end != std::string_view::npos && text.find('/') > end) {
    throw Error("the path " + Quoted(text) + " is not a local one",
                "write /data/rows.csv or file:///data/rows.csv");
  }
  return text;
}

// Unlike weakly_canonical, it follows a link to something that is not there yet, as creating would.
fs::path FollowLinks(fs::path resolved, const fs::path& path, int& links_left) {
  for (const fs::path& part : path) {
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      resolved = resolved.parent_path();
      continue;
    }
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(resolved / part, not_a_link);
    resolved = not_a_link || --links_left < 0 ? resolved / part : FollowLinks(resolved, target, links_left);
  }
  return resolved;
}

// A loop leaves a link in the result, which then fails to open.
fs::path FollowLinks(const fs::path& path) {
  int links_left = 40;
  return FollowLinks("/", path, links_left);
}

// Follows no link, so one that appears after the path was resolved cannot lead elsewhere.
Descriptor OpenBeneath(const fs::path& root, const fs::path& relative, int flags, int& error_code) {
  constexpr int kPassThrough = O_PATH | O_DIRECTORY;
  const bool create_folders = (flags & O_CREAT) != 0;
  if ((flags & O_DIRECTORY) != 0) flags &= ~O_CREAT;
  Descriptor current(::open(root.c_str(), kPassThrough | O_CLOEXEC));
  error_code = errno;
  for (auto part = relative.begin(); current && part != relative.end(); ++part) {
    const int part_flags = std::next(part) == relative.end() ? flags : kPassThrough;
    const bool create = create_folders && (part_flags & O_DIRECTORY) != 0;
    const int mkdir_error = create && ::mkdirat(current.get(), part->c_str(), kFolderMode) != 0 ? errno : 0;
    Descriptor next(::openat(current.get(), part->c_str(), part_flags | O_NOFOLLOW | O_CLOEXEC, kFileMode));
    error_code = errno == ENOENT && mkdir_error != 0 ? mkdir_error : errno;
    current = std::move(next);
  }
  return current;
}

}  // namespace

Location::Location(std::string text, FileRoot root) : text_(std::move(text)), root_(std::move(root)) {
  if (text_.empty() || text_.find('\0') != std::string::npos) throw Error(Quoted(text_) + " is not a path");
  root_.folder = fs::absolute(root_.folder.empty() ? "." : root_.folder);
  path_ = root_.folder / WithoutScheme(text_);
  if (root_.confined && root_.checks_at_once) Resolve();
}

fs::path Location::Resolve() const {
  fs::path resolved = FollowLinks(path_);
  if (!root_.confined) return resolved;
  const fs::path root = FollowLinks(root_.folder);
  if (std::mismatch(root.begin(), root.end(), resolved.begin(), resolved.end()).first != root.end()) {
    throw Error("the path " + Quoted(text_) + " leads outside files.root",
                "write a relative path, which starts at " + root.string() +
                    "; for a file elsewhere, penstock send feeds a table with no 'connector', as penstock "
                    "infer --producers prints");
  }
  return resolved;
}

fs::file_type Location::type() const {
  std::error_code unknown;
  return fs::status(root_.confined ? Resolve() : path_, unknown).type();
}

std::vector<std::string> Location::ListFiles() const {
  const fs::path folder = Resolve();
  std::vector<std::string> names;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    if (name.starts_with('.') || name.starts_with('_')) {
      at.disable_recursion_pending();
    } else if (std::error_code unknown; !at->is_directory(unknown) || at->is_symlink(unknown)) {
      names.push_back(at->path().lexically_relative(folder));
    }
  }
  if (error) throw CannotOpen(error.value());
  std::ranges::sort(names);
  return names;
}

Location Location::Child(const std::string& name) const { return {(fs::path(text_) / name).string(), root_}; }

Location Location::Sibling(const std::string& name) const {
  return {(fs::path(text_).parent_path() / name).string(), root_};
}

bool Location::IsFolder() const { return type() == fs::file_type::directory || text_.ends_with('/'); }

std::optional<int> Location::StandardStream() const {
  if (root_.confined) return std::nullopt;
  if (path_ == "/dev/stdin") return STDIN_FILENO;
  if (path_ == "/dev/stdout") return STDOUT_FILENO;
  if (path_ == "/dev/stderr") return STDERR_FILENO;
  return std::nullopt;
}

Descriptor Location::TryOpen(int flags, int& error_code) const {
  flags |= O_NOCTTY;
  if (!root_.confined) {
    // Only the kernel can follow a link such as /dev/fd/63 to its pipe.
    Descriptor existing(::open(path_.c_str(), (flags & ~O_CREAT) | O_CLOEXEC));
    error_code = errno;
    if (existing || error_code != ENOENT || (flags & O_CREAT) == 0) return existing;
  }
  const fs::path root = root_.confined ? FollowLinks(root_.folder) : "/";
  std::error_code reported_below;
  if ((flags & O_CREAT) != 0) fs::create_directories(root, reported_below);
  return OpenBeneath(root, Resolve().lexically_relative(root), flags, error_code);
}

Descriptor Location::Open(int flags) const {
  int error_code = 0;
  Descriptor file = TryOpen(flags, error_code);
  if (!file) throw CannotOpen(error_code);
  return file;
}

std::string Location::ReadWhole() const {
  constexpr off_t kMostBytes = 64 << 20;
  const Descriptor file = Open(O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    throw Error(Quoted(text_) + " is not a regular file");
  if (status.st_size > kMostBytes)
    throw Error(Quoted(text_) + " is larger than " + std::to_string(kMostBytes >> 20) + " MiB");
  std::string bytes(static_cast<size_t>(status.st_size), '\0');
  const ssize_t count = ::read(file.get(), bytes.data(), bytes.size());
  if (const int code = errno; count < 0) throw SystemError("cannot read " + Quoted(text_), code);
  bytes.resize(static_cast<size_t>(count));
  return bytes;
}

Error Location::CannotOpen(int error_code) const {
  const bool relative = !WithoutScheme(text_).starts_with('/');
  return Error(SystemError("cannot open " + Quoted(text_), error_code).what(),
               relative && error_code == ENOENT
                   ? "a relative path starts at " + FollowLinks(root_.folder).string()
                   : "");
}

}  // namespace penstock::ingress
