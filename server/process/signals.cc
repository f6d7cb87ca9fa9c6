#include "server/process/signals.h"

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <utility>

namespace penstock::server {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

}  // namespace

void PrepareProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{8} << 20);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

void HoldStopSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

const char* AwaitStopSignal(std::optional<std::chrono::seconds> timeout) {
  const sigset_t signals = StopSignals();
  const timespec limit = {timeout ? timeout->count() : 0, 0};
  int number = 0;
  do {
    number = sigtimedwait(&signals, nullptr, timeout ? &limit : nullptr);
  } while (number < 0 && errno == EINTR);
  return number < 0 ? nullptr : number == SIGINT ? "SIGINT" : "SIGTERM";
}

SignalWatch::SignalWatch(std::function<void(const char*)> on_signal, std::function<void()> on_overdue)
    : thread_([this, on_signal = std::move(on_signal), on_overdue = std::move(on_overdue)] {
        const char* signal = AwaitStopSignal();
        if (done_) return;
        on_signal(signal);
        while (!done_) {
          if (AwaitStopSignal(std::chrono::seconds(2)) != nullptr) continue;
          on_overdue();
          std::_Exit(EXIT_FAILURE);
        }
      }) {}

SignalWatch::~SignalWatch() {
  done_ = true;
  pthread_kill(thread_.native_handle(), SIGINT);
  thread_.join();
}

}  // namespace penstock::server
