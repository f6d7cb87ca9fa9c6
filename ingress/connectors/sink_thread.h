#pragma once

#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/base/callback.h"
#include "engine/runtime/connector.h"
#include "engine/runtime/progress.h"
#include "ingress/connectors/stopped.h"

// The thread behind a sink, so that a connector writes in plain blocking code.
namespace penstock::ingress {

// Where a sink's bytes go. Only the sink's thread calls it, and any call may block or throw Error.
class Outlet {
 public:
  virtual ~Outlet() = default;
  virtual void Open(const std::stop_token& stop) = 0;
  virtual void Write(std::string_view bytes) = 0;
  virtual void Close() = 0;
  // Any thread may ask what is const here, before the sink's starts.
  virtual std::shared_ptr<engine::SinkLedger> ledger() const { return nullptr; }

  virtual bool follows_progress() const { return false; }
  virtual void Advance(const engine::Progress& /*progress*/) {}
  // Whether it has a far end. Writes then count only after Confirm, which comes once no more are waiting, and
  // Tend comes twice a second while there is nothing to do.
  virtual bool is_remote() const { return false; }
  virtual void Confirm() {}
  virtual void Tend() {}
};

// Workers call it, several at once.
using Encoder = Callback<void(engine::Columns, size_t rows, std::string& out)>;

// After the outlet's first Error it is called no more, and every write fails with that.
std::unique_ptr<engine::Sink> MakeThreadSink(Encoder encoder, std::unique_ptr<Outlet> outlet);

}  // namespace penstock::ingress
