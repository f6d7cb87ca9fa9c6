#include "ingress/connectors/kafka/group/group.h"

#include <re2/re2.h>

#include <utility>

#include "ingress/storage/frames.h"

namespace penstock::storage {

void Fields(auto& io, engine::PartitionReport::Entry& it) {
  io(it.topic, it.partition, it.watermark, it.idle);
}

}  // namespace penstock::storage

namespace penstock::ingress {
namespace {

constexpr std::string_view kReportMagic = "PSTW";
constexpr uint32_t kGroupVersion = 1;

Error BelongsToAnother(const std::string& group) {
  return Error(
      "the group " + Quoted(group) + " belongs to another job: its query, its topics or its ranges differ",
      "submit the same statements to every daemon, or choose another 'scale-out.group'");
}

}  // namespace

Group::Group(GroupSpec its_spec, GroupTables its_tables)
    : spec(std::move(its_spec)), tables(std::move(its_tables)), exchange_topic(spec.exchange_topic()) {
  for (size_t stream = 0; stream < tables.streams.size(); ++stream) {
    topics.insert(topics.end(), tables.streams[stream]->topics.begin(), tables.streams[stream]->topics.end());
    stream_of_topic.resize(topics.size(), stream);
  }
  fingerprint = storage::Checksum(storage::Pack(
      spec.query, topics, tables.target != nullptr ? tables.target->topics.front() : "", ranges()));
}

std::vector<TopicPartition> Group::ExchangePartitions() const {
  return PartitionsOf({{exchange_topic, static_cast<int32_t>(ranges())}});
}

std::string Group::Write(const OffsetNote& note) const {
  return "penstock " + std::to_string(kGroupVersion) + " " + std::to_string(fingerprint) + " " +
         std::to_string(note.time) + " " + std::to_string(note.end.value_or(-1)) + " " +
         std::to_string(note.first_count);
}

OffsetNote Group::ReadNote(const std::string& text) const {
  static const RE2 form(R"(penstock (\d+) (\d+) (-?\d+) (-?\d+) (\d+))");
  uint32_t version = 0;
  uint64_t job = 0;
  OffsetNote note;
  int64_t end = 0;
  if (!RE2::FullMatch(text, form, &version, &job, &note.time, &end, &note.first_count) ||
      version != kGroupVersion || job != fingerprint)
    throw BelongsToAnother(spec.name);
  if (end >= 0) note.end = end;
  return note;
}

std::string Group::Write(const engine::PartitionReport& report) const {
  return std::string(kReportMagic) +
         storage::Pack(kGroupVersion, fingerprint, report.partition_counts, report.entries);
}

engine::PartitionReport Group::ReadReport(std::string_view bytes) const {
  if (!bytes.starts_with(kReportMagic))
    throw Error("topic " + Quoted(exchange_topic) + " holds a message that no daemon of this version wrote");
  storage::Unpacker unpack(bytes.substr(kReportMagic.size()));
  uint32_t version = 0;
  uint64_t job = 0;
  unpack(version, job);
  if (version != kGroupVersion || job != fingerprint) throw BelongsToAnother(spec.name);
  engine::PartitionReport report;
  unpack(report.partition_counts, report.entries);
  return report;
}

}  // namespace penstock::ingress
