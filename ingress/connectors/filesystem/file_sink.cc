#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "engine/base/value_text.h"
#include "ingress/connectors/descriptor_writer.h"
#include "ingress/connectors/filesystem/file_ends.h"
#include "ingress/connectors/filesystem/sink_file.h"

namespace penstock::ingress {
namespace {

// Some file systems report a failed write only now.
void CloseChecked(Descriptor& file, const std::string& name) {
  if (!file || ::close(file.Release()) == 0) return;
  const int code = errno;
  if (code != EINTR) throw SystemError("cannot write to " + name, code);
}

// Tells its ledger, if it has one, of a write that fails.
class LedgerOutlet : public Outlet {
 public:
  void Write(std::string_view bytes) final {
    Watch([&] { Append(bytes); });
  }
  void Close() final {
    Watch([&] { CloseChecked(file_, name_); });
  }
  std::shared_ptr<engine::SinkLedger> ledger() const final { return ledger_; }

 protected:
  virtual void Append(std::string_view bytes) = 0;

  void WriteWhole(std::string_view bytes) {
    if (ledger_ == nullptr) return writer_->Write(bytes);
    ledger_->BeginWrite();
    try {
      writer_->Write(bytes);
    } catch (...) {
      ledger_->EndWrite(false);
      throw;
    }
    ledger_->EndWrite(true);
  }

  Descriptor file_;
  std::string name_;
  std::optional<DescriptorWriter> writer_;
  std::shared_ptr<FileLedger> ledger_;

 private:
  void Watch(const auto& action) {
    try {
      action();
    } catch (const Error&) {
      if (ledger_ != nullptr) ledger_->NoteFailure();
      throw;
    }
  }
};

class FileOutlet final : public LedgerOutlet {
 public:
  FileOutlet(Location location, const Format& format, const SinkStart& start)
      : location_(std::move(location)), opening_(format.Preamble()) {
    using std::filesystem::file_type;
    name_ = Quoted(location_.text());
    const file_type type = location_.type();
    const bool keeps_ledger =
        location_.disk() != nullptr && (type == file_type::regular || type == file_type::not_found);
    if (!TryOpen((start.overwrite ? O_TRUNC : 0) | (keeps_ledger ? O_RDWR : O_WRONLY))) return;
    if (keeps_ledger && start.mark) Rewind(file_.get(), name_, FileMark::Parse(*start.mark), start, format);
    struct stat status{};
    if (::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size != 0) {
      const bool is_as_left = start.mark && std::cmp_equal(FileMark::Parse(*start.mark).size, status.st_size);
      opening_ = Continuation(format, status.st_size, is_as_left);
    }
    if (!keeps_ledger) return;
    // Now, so that no mark can fall within it.
    DescriptorWriter(file_.get(), name_, {}).Write(std::exchange(opening_, {}));
    ledger_ = std::make_shared<FileLedger>(*location_.disk(), location_.Resolve().parent_path(), 0);
    ledger_->Follow(file_.get(), name_, 0);
  }

  void Open(const std::stop_token& stop) override {
    // Nothing announces a FIFO's reader but a blocking open, which could not be cancelled.
    constexpr int kRetryMillis = 50;
    while (!file_ && !TryOpen(O_WRONLY)) {
      Poller(stop).Wait(-1, 0, kRetryMillis);
      if (stop.stop_requested()) throw Stopped();
    }
    writer_.emplace(file_.get(), name_, stop, ledger_ != nullptr ? location_.disk() : nullptr)
        .Write(opening_);
  }

 private:
  void Append(std::string_view bytes) override { WriteWhole(bytes); }

  // False for a FIFO that has no reader yet.
  bool TryOpen(int flags) {
    int code = 0;
    file_ = location_.TryOpen(flags | O_CREAT | O_APPEND | O_NONBLOCK, code);
    if (!file_ && (code != ENXIO || location_.type() != std::filesystem::file_type::fifo)) {
      throw location_.CannotOpen(code);
    }
    return static_cast<bool>(file_);
  }

  std::string Continuation(const Format& format, off_t size, bool is_as_left) const {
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
      // Part of such a row would hide all that follow it, and shows only from the start of the file.
      if (format.row_bounds() == RowBounds::kLength && !is_as_left) {
        if (const uint64_t end = EndOfReadableRows(file.get(), name_, format); std::cmp_less(end, size))
          throw Error("the row at byte " + std::to_string(end) + " is cut short or damaged");
      }
      return format.Continuation({start, last, static_cast<uint64_t>(size)});
    } catch (const Error& error) {
      throw Error("cannot append to " + name_ + ": " + error.what(), "INSERT OVERWRITE replaces the file");
    }
  }

  const Location location_;
  std::string opening_;  // What goes before the first row.
};

// Writes part-00000, part-00001 and so on, numbered on from those that are there.
class FolderOutlet final : public LedgerOutlet {
 public:
  FolderOutlet(const Location& location, FormatPtr format, RollingPolicy policy, const SinkStart& start)
      : folder_name_(location.text()),
        format_(std::move(format)),
        preamble_(format_->Preamble()),
        policy_(policy),
        disk_(location.disk()),
        folder_(location.Open(O_RDONLY | O_DIRECTORY | O_CREAT)) {
    std::vector<int64_t> parts = ExistingParts(location);
    if (start.mark) GoBack(parts, start);
    for (const int64_t number : parts) {
      if (start.overwrite) Remove(number);
      if (!start.overwrite) next_number_ = std::max(next_number_, number + 1);
    }
    if (disk_ != nullptr) ledger_ = std::make_shared<FileLedger>(*disk_, location.Resolve(), next_number_);
  }

  void Open(const std::stop_token& stop) override { stop_ = stop; }

 private:
  static constexpr std::string_view kPrefix = "part-";

  void Append(std::string_view bytes) override {
    const Instant now = std::chrono::steady_clock::now();
    if (!file_ || now - part_started_ >= policy_.interval || now - last_written_ >= policy_.inactivity)
      StartPart(now);
    while (!bytes.empty()) {
      size_t taken = RowsThatFit(bytes);
      if (taken == 0 && part_bytes_ != 0) {
        StartPart(now);
        continue;
      }
      if (taken == 0) taken = format_->FirstRowBytes(bytes);
      WriteWhole(bytes.substr(0, taken));
      part_bytes_ += taken;
      bytes.remove_prefix(taken);
    }
    last_written_ = std::chrono::steady_clock::now();
  }

  size_t RowsThatFit(std::string_view rows) const {
    const uint64_t room = policy_.file_bytes - std::min(part_bytes_, policy_.file_bytes);
    return rows.size() <= room ? rows.size() : format_->WholeRows(rows.substr(0, room), "");
  }

  void Remove(int64_t number) const {
    if (::unlinkat(folder_.get(), PartName(number).c_str(), 0) == 0) return;
    const int code = errno;
    throw SystemError("cannot remove " + QuotedPath(number), code);
  }

  // The part that was marked gets no more rows, and so must be on disk before a later mark passes it.
  void GoBack(std::vector<int64_t>& parts, const SinkStart& start) {
    FileMark mark = FileMark::Parse(*start.mark);
    next_number_ = mark.part + (mark.is_open ? 1 : 0);
    const bool has_later_parts = !parts.empty() && parts.back() >= next_number_;
    if (start.tail == SinkStart::Tail::kToBeRewritten) {
      for (; !parts.empty() && parts.back() >= next_number_; parts.pop_back()) Remove(parts.back());
    } else if (has_later_parts && start.tail == SinkStart::Tail::kForeign) {
      start.on_notice(NotAsLeft(Quoted(folder_name_)));
    } else if (has_later_parts) {
      mark = FileMark::AtStartOf(parts.back());
    }
    if (!mark.is_open || std::ranges::count(parts, mark.part) == 0) return;
    const Descriptor part(
        ::openat(folder_.get(), PartName(mark.part).c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    if (const int code = errno; !part) throw SystemError("cannot open " + QuotedPath(mark.part), code);
    Rewind(part.get(), QuotedPath(mark.part), mark, start, *format_);
    if (const int code = disk_->Sync(part.get()); code != 0)
      throw SystemError("cannot sync " + QuotedPath(mark.part), code);
  }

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
    std::ranges::sort(numbers);
    return numbers;
  }

  void StartPart(Instant now) {
    constexpr mode_t kFileMode = 0666;
    CloseChecked(file_, name_);
    while (!file_) {
      name_ = QuotedPath(next_number_);
      const std::string name = PartName(next_number_++);
      Descriptor part(
          ::openat(folder_.get(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode));
      const int code = errno;
      if (!part && code != EEXIST) throw SystemError("cannot create " + name_, code);
      file_ = std::move(part);
    }
    if (ledger_ != nullptr) ledger_->Follow(file_.get(), name_, next_number_ - 1);
    writer_.emplace(file_.get(), name_, stop_, disk_);
    WriteWhole(preamble_);
    part_bytes_ = 0;
    part_started_ = now;
  }

  const std::string folder_name_;
  const FormatPtr format_;
  const std::string preamble_;
  const RollingPolicy policy_;
  Disk* const disk_;
  const Descriptor folder_;
  std::stop_token stop_;
  int64_t next_number_ = 0;
  uint64_t part_bytes_ = 0;
  Instant part_started_;
  Instant last_written_;
};

}  // namespace

std::unique_ptr<Outlet> MakeFileOutlet(const Location& location, const Format& format,
                                       const SinkStart& start) {
  if (const std::optional<int> standard = location.StandardStream()) {
    return MakeDescriptorOutlet(*standard, Quoted(location.text()), format.Preamble());
  }
  return std::make_unique<FileOutlet>(location, format, start);
}

std::unique_ptr<Outlet> MakeFolderOutlet(const Location& location, FormatPtr format, RollingPolicy policy,
                                         const SinkStart& start) {
  return std::make_unique<FolderOutlet>(location, std::move(format), policy, start);
}

}  // namespace penstock::ingress
