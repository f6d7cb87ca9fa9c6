#pragma once

#include <chrono>

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// The table with no 'connector', whose rows the transports push.
class ProducersConnector final : public BasicConnector {
 public:
  ProducersConnector(FormatPtr format, Options& options)
      : BasicConnector("", format->layout()), format_(std::move(format)) {
    constexpr std::chrono::seconds kDefaultIdleTimeout{30};
    constexpr int64_t kMostExpectedProducers = 1'000'000;
    config_.errors = ReadErrorPolicy(options, engine::ErrorPolicy::kSkip, IgnoresParseErrors(options));
    config_.idle_timeout = options.Duration("scan.watermark.idle-timeout").value_or(kDefaultIdleTimeout);
    config_.expected_producers =
        static_cast<size_t>(options.Integer("producers.expected", 0, kMostExpectedProducers).value_or(0));
  }

  engine::FeedConfig feed_config() const override { return config_; }
  FormatPtr producer_format() const override { return format_; }

  void CheckSource() const override {}
  void CheckSink(bool /*overwrite*/) const override { throw Unwritable(); }
  std::unique_ptr<engine::Source> MakeSource(const std::string& /*from*/) const override { return nullptr; }
  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& /*start*/) const override { throw Unwritable(); }

 private:
  static Error Unwritable() {
    return Error("inserting into a table with no 'connector' is not supported yet",
                 "give the table a connector such as 'filesystem' or 'print', or chain queries with a view");
  }

  const FormatPtr format_;
  engine::FeedConfig config_;
};

inline ConnectorPtr MakeProducersConnector(const ConnectorSpec& spec) {
  return std::make_shared<ProducersConnector>(MakeFormat(spec.columns, spec.options, spec.has_event_time),
                                              spec.options);
}

}  // namespace penstock::ingress
