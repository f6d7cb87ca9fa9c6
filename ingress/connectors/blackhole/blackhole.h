#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

struct DiscardingSink final : engine::Sink {
  void Encode(engine::Columns /*columns*/, size_t /*rows*/, std::string& /*out*/) const override {}
  void Write(std::string /*bytes*/, Done done) override { done(std::nullopt); }
  void Close(Done done) override { done(std::nullopt); }
  void Cancel() override {}
};

// Has every column of the results computed, and discards them.
class BlackholeConnector final : public BasicConnector {
 public:
  explicit BlackholeConnector(const ConnectorSpec& spec)
      : BasicConnector("blackhole", engine::Layout::Native(spec.columns)) {}

  void CheckSink(bool /*overwrite*/) const override {}
  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& /*start*/) const override {
    return std::make_unique<DiscardingSink>();
  }
};

inline ConnectorPtr MakeBlackholeConnector(const ConnectorSpec& spec) {
  return std::make_shared<BlackholeConnector>(spec);
}

}  // namespace penstock::ingress
