#pragma once

#include <sys/types.h>

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "engine/base/descriptor.h"
#include "engine/base/disk.h"
#include "ingress/connectors/sink_thread.h"

namespace penstock::ingress {

// Writes to a descriptor that it does not own, and never blocks beyond a stop. Writers of one pipe,
// terminal or file take turns, so the bytes of one Write stay together. Throws Error or Stopped.
class DescriptorWriter {
 public:
  // With a `disk` it writes through that, and complains and waits while it is full.
  DescriptorWriter(int descriptor, std::string name, const std::stop_token& stop, Disk* disk = nullptr);
  void Write(std::string_view bytes) const;

 private:
  std::string_view NextChunk(std::string_view bytes) const;

  const int descriptor_;
  const std::string name_;
  const std::stop_token stop_;
  const Poller poller_;
  Disk* const disk_;
  std::pair<dev_t, ino_t> identity_;
  bool may_block_ = false;
};

// Writes `preamble` first. It leaves the descriptor open.
std::unique_ptr<Outlet> MakeDescriptorOutlet(int descriptor, std::string name, std::string preamble);

}  // namespace penstock::ingress
