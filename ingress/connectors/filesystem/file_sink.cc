#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "engine/base/value_text.h"
#include "ingress/connectors/filesystem/file_ends.h"

namespace penstock::ingress {
namespace {

// Some file systems report a failed write only now.
void CloseChecked(Descriptor& file, const std::string& name) {
  if (!file || ::close(file.Release()) == 0) return;
  const int code = errno;
  if (code != EINTR) throw SystemError("cannot write to " + name, code);
}

class FileOutlet final : public Outlet {
 public:
  FileOutlet(Location location, const Format& format, bool overwrite)
      : location_(std::move(location)), name_(Quoted(location_.text())), opening_(format.Preamble()) {
    if (!TryOpen(overwrite ? O_TRUNC : 0)) return;
    struct stat status{};
    if (::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size != 0) {
      opening_ = Continuation(format, status.st_size);
    }
  }

  void Open(const std::stop_token& stop) override {
    // Nothing announces a FIFO's reader but a blocking open, which could not be cancelled.
    constexpr int kRetryMillis = 50;
    while (!file_ && !TryOpen(0)) {
      Poller(stop).Wait(-1, 0, kRetryMillis);
      if (stop.stop_requested()) throw Stopped();
    }
    writer_.emplace(file_.get(), name_, stop).Write(opening_);
  }
  void Write(std::string_view bytes) override { writer_->Write(bytes); }
  void Close() override { CloseChecked(file_, name_); }

 private:
  // False for a FIFO that has no reader yet.
  bool TryOpen(int flags) {
    int code = 0;
    file_ = location_.TryOpen(flags | O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, code);
    if (!file_ && (code != ENXIO || location_.type() != std::filesystem::file_type::fifo)) {
      throw location_.CannotOpen(code);
    }
    return static_cast<bool>(file_);
  }

  std::string Continuation(const Format& format, off_t size) const {
    constexpr off_t kStartBytes = 64 << 10;
    int code = 0;
    const Descriptor file = location_.TryOpen(O_RDONLY | O_NONBLOCK, code);
    std::string start(static_cast<size_t>(std::min(size, kStartBytes)), '\0');
    char last = 0;
    // A file that we may write but not read is appended to on trust.
    if (::pread(file.get(), start.data(), start.size(), 0) < 0 ||
        ::pread(file.get(), &last, 1, size - 1) != 1)
      return {};
    try {
      return format.Continuation({start, last, static_cast<uint64_t>(size)});
    } catch (const Error& error) {
      throw Error("cannot append to " + name_ + ": " + error.what(), "INSERT OVERWRITE replaces the file");
    }
  }

  const Location location_;
  const std::string name_;
  std::string opening_;  // What goes before the first row.
  Descriptor file_;
  std::optional<DescriptorWriter> writer_;
};

// Writes part-00000, part-00001 and so on, numbered on from those that are there.
class FolderOutlet final : public Outlet {
 public:
  FolderOutlet(const Location& location, const Format& format, RollingPolicy policy, bool overwrite)
      : folder_name_(location.text()),
        preamble_(format.Preamble()),
        policy_(policy),
        folder_(location.Open(O_RDONLY | O_DIRECTORY | O_CREAT)) {
    for (const int64_t number : ExistingParts(location)) {
      if (!overwrite) {
        next_number_ = std::max(next_number_, number + 1);
      } else if (::unlinkat(folder_.get(), PartName(number).c_str(), 0) != 0) {
        const int code = errno;
        throw SystemError("cannot remove " + QuotedPath(number), code);
      }
    }
  }

  void Open(const std::stop_token& stop) override { stop_ = stop; }

  void Write(std::string_view bytes) override {
    const Instant now = std::chrono::steady_clock::now();
    if (!part_ || part_bytes_ >= policy_.file_bytes || now - part_started_ >= policy_.interval)
      StartPart(now);
    writer_->Write(bytes);
    part_bytes_ += bytes.size();
  }

  void Close() override { CloseChecked(part_, part_name_); }

 private:
  static constexpr std::string_view kPrefix = "part-";

  static std::string PartName(int64_t number) {
    constexpr size_t kLeastDigits = 5;
    const std::string digits = std::to_string(number);
    return std::string(kPrefix) + std::string(kLeastDigits - std::min(digits.size(), kLeastDigits), '0') +
           digits;
  }

  std::string QuotedPath(int64_t number) const {
    return Quoted((std::filesystem::path(folder_name_) / PartName(number)).string());
  }

  static std::vector<int64_t> ExistingParts(const Location& location) {
    std::vector<int64_t> numbers;
    for (const auto& entry : std::filesystem::directory_iterator(location.Resolve())) {
      const std::string name = entry.path().filename();
      const std::optional<int64_t> number = ParseInteger(name.substr(std::min(name.size(), kPrefix.size())));
      if (number && *number >= 0 && *number < INT32_MAX && name == PartName(*number))
        numbers.push_back(*number);
    }
    return numbers;
  }

  void StartPart(Instant now) {
    constexpr mode_t kFileMode = 0666;
    CloseChecked(part_, part_name_);
    while (!part_) {
      part_name_ = QuotedPath(next_number_);
      const std::string name = PartName(next_number_++);
      Descriptor part(
          ::openat(folder_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode));
      const int code = errno;
      if (!part && code != EEXIST) throw SystemError("cannot create " + part_name_, code);
      part_ = std::move(part);
    }
    writer_.emplace(part_.get(), part_name_, stop_).Write(preamble_);
    part_bytes_ = 0;
    part_started_ = now;
  }

  const std::string folder_name_;
  const std::string preamble_;
  const RollingPolicy policy_;
  const Descriptor folder_;
  std::stop_token stop_;
  int64_t next_number_ = 0;

  Descriptor part_;
  std::string part_name_;
  uint64_t part_bytes_ = 0;
  Instant part_started_;
  std::optional<DescriptorWriter> writer_;
};

}  // namespace

std::unique_ptr<Outlet> MakeFileOutlet(const Location& location, const Format& format, bool overwrite) {
  if (const std::optional<int> standard = location.StandardStream()) {
    return MakeDescriptorOutlet(*standard, Quoted(location.text()), format.Preamble());
  }
  return std::make_unique<FileOutlet>(location, format, overwrite);
}

std::unique_ptr<Outlet> MakeFolderOutlet(const Location& location, const Format& format, RollingPolicy policy,
                                         bool overwrite) {
  return std::make_unique<FolderOutlet>(location, format, policy, overwrite);
}

}  // namespace penstock::ingress
