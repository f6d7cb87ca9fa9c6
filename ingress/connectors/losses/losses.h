#pragma once

#include "engine/runtime/loss_stream.h"
#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// Behind sys.late_rows and sys.rejected_rows. No option names it. The stream must outlive it.
class LossesConnector final : public BasicConnector {
 public:
  explicit LossesConnector(engine::LossStream& stream)
      : BasicConnector("sys", engine::Layout::Native(engine::LossStream::Columns())), stream_(stream) {}

  void CheckSource() const override {}
  std::unique_ptr<engine::Source> MakeSource(const std::string& /*from*/) const override {
    return stream_.MakeSource();
  }

 private:
  engine::LossStream& stream_;
};

}  // namespace penstock::ingress
