#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "ingress/connectors/kafka/client.h"
#include "ingress/connectors/remote/message_encoder.h"

namespace penstock::ingress {

// An idempotent producer, which sends a message again until the cluster has it. Produce and CheckDeliveries
// are for any thread, and the rest for one, while nobody produces. A call that waits says why to the Retry.
// Any may throw Stopped, Outage, or Error for a message that the cluster will never take; what was not
// flushed or committed is then in doubt.
class KafkaWriter final : public KafkaClient {
 public:
  // With an id, all that it produces is in transactions, and it fences whoever had that id before.
  KafkaWriter(const KafkaProperties& properties, const std::optional<std::string>& transactional_id,
              Retry& retry);
  // Aborts its transaction, if the cluster answers soon.
  ~KafkaWriter() override;

  void Produce(const std::string& topic, int32_t partition, const OutgoingMessage& message,
               const std::stop_token& stop);
  // Throws for the first message that has failed, if one has.
  void CheckDeliveries();
  void Flush();
  // Ends the transaction, with those offsets of that group in it.
  void Commit(const GroupOffsets& offsets, const rd_kafka_consumer_group_metadata_t* group);

  // For how long the transaction has been open.
  std::chrono::nanoseconds transaction_age() const;

 private:
  rd_kafka_topic_t* Begin(const std::string& topic);
  // Calls again for as long as the error allows that.
  void Persist(const std::function<rd_kafka_error_t*(int patience_ms)>& call);
  void NoteFailure(rd_kafka_resp_err_t code, const char* topic, size_t bytes);

  Retry& retry_;
  const bool is_transactional_;
  mutable std::mutex mutex_;
  std::map<std::string, KafkaTopic> topics_;
  std::optional<Instant> began_at_;
  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string failed_message_;
};

}  // namespace penstock::ingress
