#include "server/send/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "engine/base/error.h"

namespace penstock::server {
namespace {

// How long rows wait for more to share their message.
constexpr std::chrono::milliseconds kGatherTime{5};

}  // namespace

Input::Input(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!descriptor_) Fail(errno);
  struct stat status{};
  if (fstat(descriptor_.get(), &status) == 0 && S_ISDIR(status.st_mode)) Fail(EISDIR);
  if (S_ISREG(status.st_mode)) size_bytes_ = static_cast<uint64_t>(status.st_size);
}

std::optional<double> Input::FractionRead(size_t unused_bytes) const {
  if (size_bytes_ == 0) return std::nullopt;
  const uint64_t unused = unwrapper_->is_plain() ? unused_bytes + unwrapped_.size() : 0;
  return static_cast<double>(raw_bytes_read_ - std::min(unused, raw_bytes_read_)) /
         static_cast<double>(size_bytes_);
}

std::string_view Input::Read(size_t most_bytes) {
  if (unwrapped_.empty()) TakeUnwrapped();
  if (unwrapped_.empty() && !raw_ended_) {
    unwrapper_->Put(ReadRaw(most_bytes));
    if (raw_ended_) unwrapper_->End();
    TakeUnwrapped();
  }
  ended_ = raw_ended_ && unwrapped_.empty();
  const std::string_view bytes = unwrapped_.substr(0, most_bytes);
  unwrapped_.remove_prefix(bytes.size());
  return bytes;
}

void Input::TakeUnwrapped() {
  try {
    unwrapped_ = unwrapper_->Next();
  } catch (const Error& error) {
    throw Error(name_ + ": " + error.what(), error.hint());
  }
}

std::string_view Input::ReadRaw(size_t most_bytes) {
  buffer_.resize(most_bytes);
  size_t filled = 0;
  Instant deadline = Clock::System().Now() + kQuietTick;
  while (filled < most_bytes && !raw_ended_ && ReadableBy(deadline)) {
    const ssize_t got = read(descriptor_.get(), buffer_.data() + filled, most_bytes - filled);
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got < 0) Fail(errno);
    if (filled == 0) deadline = Clock::System().Now() + kGatherTime;
    filled += got;
    raw_bytes_read_ += got;
    raw_ended_ = got == 0;
  }
  return {buffer_.data(), filled};
}

bool Input::ReadableBy(Instant deadline) const {
  pollfd item{.fd = descriptor_.get(), .events = POLLIN};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::System().Now());
  return poll(&item, 1, static_cast<int>(std::max<int64_t>(left.count(), 0))) > 0;
}

void Input::Fail(int error) const {
  throw Error("cannot read " + name_ + ": " + std::generic_category().message(error));
}

}  // namespace penstock::server
