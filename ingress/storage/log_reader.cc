#include "ingress/storage/log_reader.h"

#include <fmt/core.h>

#include <utility>

namespace penstock::storage {

RawRows StoredTurn::ReadRows(memory::Pool& pool) const {
  RawRows raw;
  if (record.payload_bytes.empty()) return raw;
  const auto block = std::make_shared<memory::Block>(pool.Allocate(rows.size));
  char* const data = reinterpret_cast<char*>(block->data());
  file->Read(rows, data);
  std::string_view rest(data, rows.size);
  for (const uint64_t size : record.payload_bytes) {
    if (size > rest.size()) throw Damage(file->path(), rows.offset, "a record is cut short");
    raw.payloads.push_back({rest.substr(0, size), block});
    rest.remove_prefix(size);
  }
  if (record.header) raw.header = std::make_shared<const std::string>(*record.header);
  return raw;
}

StoredTurn LogReader::Next() {
  const std::optional<TableLog::Segment> segment =
      log_->FindSegment([&](const SegmentStart& start) { return start.position.turns <= turns_; });
  if (!segment || segment->start.position.turns > turns_)
    throw Damage(log_->PathOf(segment ? segment->number - 1 : 1), 0,
                 "it is missing, and a job has yet to read it");
  if (file_ == nullptr || segment->number != segment_number_) {
    file_ = std::make_shared<const FrameFile>(log_->PathOf(segment->number), FileKind::kLog);
    segment_number_ = segment->number;
    offset_ = file_->FrameAt(file_->FrameAt(FrameFile::kFirstFrame).end()).end();
  }
  while (true) {
    const Frame frame = file_->FrameAt(offset_);
    offset_ = frame.end();
    Record record;
    if (!frame.is_seal()) file_->Unpack(frame, record);
    if (!record.turn || record.turn->verdict.after.turns <= turns_) continue;
    if (record.turn->verdict.after.turns != ++turns_)
      throw Damage(file_->path(), frame.offset, fmt::format("turn {} is missing", turns_));
    Extent rows = record.turn->piece.value_or(frame.body);
    if (rows.offset == 0) rows.offset = frame.body.offset;
    if (rows.size > segment->bytes)
      throw Damage(file_->path(), frame.offset, "the file ends before the record does");
    return {std::move(*record.turn), file_, rows};
  }
}

engine::FeedPosition FindStart(const std::shared_ptr<const TableLog>& log,
                               const std::function<bool(const SegmentStart&)>& is_reached) {
  const uint64_t end = log->end().turns;
  const std::optional<TableLog::Segment> segment = log->FindSegment(std::not_fn(is_reached));
  engine::FeedPosition position = segment ? segment->start.position : engine::FeedPosition();
  for (LogReader reader(log, position.turns); reader.turns() < end;) {
    const TurnRecord turn = reader.Next().record;
    if (is_reached({turn.stamp, turn.verdict.after})) break;
    position = turn.verdict.after;
  }
  return position;
}

}  // namespace penstock::storage
