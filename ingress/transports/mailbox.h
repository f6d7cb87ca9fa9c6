#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <system_error>
#include <vector>

#include "engine/base/callback.h"
#include "engine/base/error.h"

namespace penstock::ingress {

// Hands work from the engine's workers to a transport's one thread, which then needs no other lock.
// Posters share it, so it may outlive that thread; what is posted then is never run.
class Mailbox {
 public:
  Mailbox() : descriptor_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
    if (descriptor_ < 0) throw Error("cannot make an eventfd: " + std::generic_category().message(errno));
  }
  ~Mailbox() { close(descriptor_); }

  // Readable while there is something to run.
  int descriptor() const { return descriptor_; }

  // From any thread.
  void Post(Callback<void()> work) {
    std::unique_lock lock(mutex_);
    const bool was_empty = posted_.empty();
    posted_.push_back(std::move(work));
    lock.unlock();
    if (was_empty) eventfd_write(descriptor_, 1);
  }

  void RunPosted() {
    eventfd_t ignored = 0;
    eventfd_read(descriptor_, &ignored);
    std::vector<Callback<void()>> posted;
    {
      const std::lock_guard lock(mutex_);
      posted.swap(posted_);
    }
    for (const Callback<void()>& work : posted) work();
  }

 private:
  const int descriptor_;
  std::mutex mutex_;
  std::vector<Callback<void()>> posted_;
};

}  // namespace penstock::ingress
