#include "ingress/connectors/kafka/writer.h"

#include <utility>

#include "ingress/connectors/stopped.h"

namespace penstock::ingress {
namespace {

using KafkaError = std::unique_ptr<rd_kafka_error_t, DestroyWith<rd_kafka_error_destroy>>;

constexpr int kWriterStepMillis = 1000;

KafkaProperties WriterProperties(const KafkaProperties& given,
                                 const std::optional<std::string>& transactional_id) {
  // The broker is left to say what is too large.
  KafkaProperties defaults = {{"message.max.bytes", "67108864"},
                              {"partitioner", "murmur2_random"},  // As Java's.
                              {"queue.buffering.max.kbytes", "65536"}};
  KafkaProperties forced = {
      {"acks", "all"}, {"delivery.report.only.error", "true"}, {"enable.idempotence", "true"}};
  if (transactional_id) forced["transactional.id"] = *transactional_id;
  if (!transactional_id && !given.contains("delivery.timeout.ms")) defaults["message.timeout.ms"] = "0";
  return Layered(std::move(defaults), given, std::move(forced));
}

}  // namespace

KafkaWriter::KafkaWriter(const KafkaProperties& properties,
                         const std::optional<std::string>& transactional_id, Retry& retry)
    : KafkaClient(RD_KAFKA_PRODUCER, WriterProperties(properties, transactional_id),
                  [](rd_kafka_conf_t* conf) {
                    rd_kafka_conf_set_dr_msg_cb(
                        conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* client) {
                          if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
                          static_cast<KafkaWriter*>(static_cast<KafkaClient*>(client))
                              ->NoteFailure(message->err, rd_kafka_topic_name(message->rkt), message->len);
                        });
                  }),
      retry_(retry),
      is_transactional_(transactional_id.has_value()) {
  if (is_transactional_)
    Persist([&](int patience_ms) { return rd_kafka_init_transactions(get(), patience_ms); });
}

KafkaWriter::~KafkaWriter() {
  rd_kafka_purge(get(), RD_KAFKA_PURGE_F_QUEUE);
  // Or else readers would have to wait for it to time out.
  if (began_at_) KafkaError(rd_kafka_abort_transaction(get(), kWriterStepMillis)).reset();
  topics_.clear();
  Destroy();
}

rd_kafka_topic_t* KafkaWriter::Begin(const std::string& topic) {
  std::unique_lock lock(mutex_);
  if (is_transactional_ && !began_at_) {
    if (const KafkaError error{rd_kafka_begin_transaction(get())}) {
      failure_ = rd_kafka_error_code(error.get());
      lock.unlock();
      throw Failure(rd_kafka_error_string(error.get()));
    }
    began_at_ = Clock::System().Now();
  }
  if (topic.empty()) return nullptr;
  KafkaTopic& handle = topics_[topic];
  if (handle == nullptr) handle.reset(rd_kafka_topic_new(get(), topic.c_str(), nullptr));
  if (handle == nullptr)
    throw Error("cannot write to topic " + Quoted(topic) + ": " + rd_kafka_err2str(rd_kafka_last_error()));
  return handle.get();
}

void KafkaWriter::Produce(const std::string& topic, int32_t partition, const OutgoingMessage& message,
                          const std::stop_token& stop) {
  constexpr int kRoomMillis = 10;
  rd_kafka_topic_t* const handle = Begin(topic);
  const std::string_view key = message.key.value_or(std::string_view());
  while (true) {
    // A value with no address would be a deletion, and a timestamp of 0 is now.
    const rd_kafka_resp_err_t code = rd_kafka_producev(
        get(), RD_KAFKA_VTYPE_RKT, handle, RD_KAFKA_VTYPE_PARTITION, partition, RD_KAFKA_VTYPE_MSGFLAGS,
        RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_VALUE, message.value.empty() ? "" : message.value.data(),
        message.value.size(), RD_KAFKA_VTYPE_KEY, key.data(), key.size(), RD_KAFKA_VTYPE_TIMESTAMP,
        message.timestamp.value_or(0), RD_KAFKA_VTYPE_END);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) NoteFailure(code, topic.c_str(), message.value.size());
    CheckDeliveries();
    if (stop.stop_requested()) throw Stopped();
    rd_kafka_poll(get(), kRoomMillis);
  }
}

void KafkaWriter::NoteFailure(rd_kafka_resp_err_t code, const char* topic, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  failure_ = code;
  failed_message_ =
      "a message of " + std::to_string(bytes) + " bytes for topic " + Quoted(topic) + " has failed: ";
}

void KafkaWriter::CheckDeliveries() {
  rd_kafka_poll(get(), 0);
  std::unique_lock lock(mutex_);
  const rd_kafka_resp_err_t code = failure_;
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const std::string cause = failed_message_ + rd_kafka_err2str(code);
  lock.unlock();
  if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE)
    throw Error(cause, "raise the topic's max.message.bytes");
  if (code == RD_KAFKA_RESP_ERR_INVALID_RECORD || code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP)
    throw Error(cause);
  throw Failure(cause);
}

void KafkaWriter::Flush() {
  while (rd_kafka_flush(get(), kWriterStepMillis) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    CheckDeliveries();
    retry_.CheckStop();
    retry_.Complain(Failure("it has not yet confirmed what was written").what());
  }
  CheckDeliveries();
}

void KafkaWriter::Commit(const GroupOffsets& offsets, const rd_kafka_consumer_group_metadata_t* group) {
  Begin({});
  Flush();
  const PartitionList list(offsets);
  Persist([&](int /*patience_ms*/) {
    return rd_kafka_send_offsets_to_transaction(get(), list.get(), group, kPatienceMillis);
  });
  Persist([&](int patience_ms) { return rd_kafka_commit_transaction(get(), patience_ms); });
  const std::lock_guard lock(mutex_);
  began_at_.reset();
}

void KafkaWriter::Persist(const std::function<rd_kafka_error_t*(int patience_ms)>& call) {
  while (const KafkaError error{call(kWriterStepMillis)}) {
    CheckDeliveries();
    const Outage outage = Failure(rd_kafka_error_string(error.get()));
    if (rd_kafka_error_is_retriable(error.get()) == 0 || rd_kafka_error_txn_requires_abort(error.get()) != 0)
      throw Outage(outage);
    retry_.CheckStop();
    retry_.Complain(outage.what());
  }
}

std::chrono::nanoseconds KafkaWriter::transaction_age() const {
  const std::lock_guard lock(mutex_);
  return began_at_ ? Clock::System().Now() - *began_at_ : std::chrono::nanoseconds();
}

}  // namespace penstock::ingress
