#include "ingress/connectors/descriptor_writer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>

namespace penstock::ingress {
namespace {

// The right to write to one file, among all the sinks of the process.
class Turn {
 public:
  using File = std::pair<dev_t, ino_t>;

  Turn(File file, const std::stop_token& stop) : file_(std::move(file)) {
    std::unique_lock lock(Shared().mutex);
    if (!Shared().freed.wait(lock, stop, [&] { return !Shared().busy.contains(file_); })) throw Stopped();
    Shared().busy.insert(file_);
  }
  Turn(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(Shared().mutex);
    Shared().busy.erase(file_);
    Shared().freed.notify_all();
  }

 private:
  struct Turns {
    std::mutex mutex;
    std::condition_variable_any freed;
    std::set<File> busy;
  };
  static Turns& Shared() {
    static Turns turns;
    return turns;
  }

  const File file_;
};

class DescriptorOutlet final : public Outlet {
 public:
  DescriptorOutlet(int descriptor, std::string name, std::string preamble)
      : descriptor_(descriptor), name_(std::move(name)), preamble_(std::move(preamble)) {}

  void Open(const std::stop_token& stop) override {
    writer_.emplace(descriptor_, name_, stop).Write(preamble_);
  }
  void Write(std::string_view bytes) override { writer_->Write(bytes); }
  void Close() override {}

 private:
  const int descriptor_;
  const std::string name_;
  const std::string preamble_;
  std::optional<DescriptorWriter> writer_;
};

}  // namespace

DescriptorWriter::DescriptorWriter(int descriptor, std::string name, const std::stop_token& stop, Disk* disk)
    : descriptor_(descriptor), name_(std::move(name)), stop_(stop), poller_(stop), disk_(disk) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) {
    const int code = errno;
    throw SystemError("cannot write to " + name_, code);
  }
  identity_ = {status.st_dev, status.st_ino};
  may_block_ = !S_ISREG(status.st_mode) && (::fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0;
}

// A blocking descriptor is shared with other processes, so its mode is not ours to change. Once it
// polls as writable it takes PIPE_BUF bytes without blocking. Ending those at a line end leaves
// whole lines behind if the job is cancelled.
std::string_view DescriptorWriter::NextChunk(std::string_view bytes) const {
  if (!may_block_ || bytes.size() <= PIPE_BUF) return bytes;
  const size_t line_end = bytes.rfind('\n', PIPE_BUF - 1);
  return bytes.substr(0, line_end == std::string_view::npos ? PIPE_BUF : line_end + 1);
}

void DescriptorWriter::Write(std::string_view bytes) const {
  if (bytes.empty()) return;
  constexpr int kRetryMillis = 100;
  const Turn turn(identity_, stop_);
  Disk::Complaint complaint;
  while (!bytes.empty()) {
    if (!poller_.Wait(descriptor_, POLLOUT)) throw Stopped();
    const std::string_view chunk = NextChunk(bytes);
    const ssize_t written =
        (disk_ != nullptr ? *disk_ : Disk::System()).Write(descriptor_, {&chunk, 1}, std::nullopt);
    const int code = errno;
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (disk_ != nullptr && (code == ENOSPC || code == EDQUOT)) {
      complaint = disk_->Complain(SystemError("cannot write to " + name_, code).what());
      poller_.Wait(-1, 0, kRetryMillis);
    } else if (code != EINTR && code != EAGAIN) {
      throw SystemError("cannot write to " + name_, code);
    }
  }
}

std::unique_ptr<Outlet> MakeDescriptorOutlet(int descriptor, std::string name, std::string preamble) {
  return std::make_unique<DescriptorOutlet>(descriptor, std::move(name), std::move(preamble));
}

}  // namespace penstock::ingress
