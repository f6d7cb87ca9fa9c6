#include "server/infer/sample_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <memory>

#include "ingress/formats/format.h"

namespace penstock::server::infer {
namespace {

constexpr size_t kBlockBytes = size_t{128} << 10;

// Gives the result of a system call, unless that failed.
template <typename Result>
Result Checked(Result result, std::string_view failure) {
  if (const int code = errno; result < 0) throw SystemError(std::string(failure), code);
  return result;
}

Descriptor CopyToTemporaryFile(const Descriptor& pipe) {
  const char* chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): there is one thread.
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const std::string failure = "cannot keep a copy in " + Quoted(folder);
  std::string name = folder + "/penstock-XXXXXX";
  Descriptor copy(Checked(::mkstemp(name.data()), failure));
  ::unlink(name.c_str());
  std::string block(kBlockBytes, '\0');
  while (const ssize_t count = Checked(::read(pipe.get(), block.data(), block.size()), "cannot read it")) {
    for (ssize_t done = 0; done < count;)
      done += Checked(::write(copy.get(), block.data() + done, count - done), failure);
  }
  return copy;
}

// The file's own name is kept, since it may be a link that is meant to move.
std::string AbsolutePath(const std::string& path) {
  const size_t name = path.rfind('/') + 1;
  const std::unique_ptr<char, void (*)(void*)> folder(
      ::realpath((path.substr(0, name) + ".").c_str(), nullptr), std::free);
  Checked(folder ? 0 : -1, "cannot find its folder");
  return folder.get() + std::string(folder.get() == std::string_view("/") ? "" : "/") + path.substr(name);
}

}  // namespace

SampleFile::SampleFile(const std::string& path)
    : descriptor_(Checked(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC),
                          "cannot open it")) {
  struct stat status = {};
  Checked(::fstat(descriptor_.get(), &status), "cannot read it");
  if (S_ISDIR(status.st_mode))
    throw Error("it is a folder", "give one of its files, and then put the folder in the table's 'path'");
  // A shell's <(command) has a path that ends with this process.
  const bool is_transient = path == "-" || path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/");
  table_path_ = is_transient ? std::string(kStandardInput) : AbsolutePath(path);
  if (S_ISREG(status.st_mode)) {
    first_byte_ = ::lseek(descriptor_.get(), 0, SEEK_CUR);
  } else if (S_ISCHR(status.st_mode) && ::isatty(descriptor_.get()) == 0 && !is_standard_input()) {
    throw Error("it is a device, not a file");
  } else {
    descriptor_ = CopyToTemporaryFile(descriptor_);
  }
}

std::string SampleFile::Start() const {
  std::string start;
  ReadPieces(
      ingress::Wrapping::kText, [](std::string_view text) { return text.size(); },
      [&](std::string_view piece) {
        return (start += piece.substr(0, kStartBytes - start.size())).size() < kStartBytes;
      });
  return start;
}

void SampleFile::ReadPieces(ingress::Wrapping wrapping,
                            const std::function<size_t(std::string_view)>& whole_rows,
                            const std::function<bool(std::string_view)>& take) const {
  ingress::Unwrapper unwrapper(wrapping);
  std::string block(kBlockBytes, '\0');
  std::string text;
  size_t wanted_bytes = kBlockBytes;
  off_t offset = first_byte_;
  for (bool ended = false; !ended;) {
    const ssize_t count =
        Checked(::pread(descriptor_.get(), block.data(), block.size(), offset), "cannot read it");
    offset += count;
    ended = count == 0;
    unwrapper.Put({block.data(), static_cast<size_t>(count)});
    if (ended) unwrapper.End();
    for (std::string_view more; !(more = unwrapper.Next()).empty();) {
      text += more;
      if (text.size() < wanted_bytes) continue;
      const std::string_view rows = std::string_view(text).substr(0, ingress::kMostRowBytes);
      const size_t whole = whole_rows(rows);
      if (whole == 0 && rows.size() == ingress::kMostRowBytes) {
        throw Error("a row is longer than " + std::to_string(rows.size() >> 20) + " MiB: " + Quoted(rows),
                    wrapping == ingress::Wrapping::kJson
                        ? "if the rows are inside one object, write them one a line, as jq -c '.KEY[]' does"
                        : "look for a quote that is never closed, or for missing line ends");
      }
      if (whole != 0 && !take(rows.substr(0, whole))) return;
      text.erase(0, whole);
      wanted_bytes = std::clamp(2 * text.size(), kBlockBytes, ingress::kMostRowBytes);
    }
  }
  if (!text.empty()) take(text);
}

}  // namespace penstock::server::infer
