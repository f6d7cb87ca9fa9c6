#include "ingress/connectors/filesystem/file_ranges.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "engine/runtime/engine.h"
#include "ingress/storage/packing.h"

namespace penstock::ingress {
namespace {

// Some CPUs copy at a third of the speed if source and target lie a few bytes apart within their pages.
constexpr size_t kCopyAlignment = 64;

// Where in the file the rows that a worker decoded lie. Empty if it decoded none.
struct RowExtent {
  uint64_t begin = 0;
  uint64_t end = 0;
};

class ParallelRead : public std::enable_shared_from_this<ParallelRead> {
 public:
  ParallelRead(FileSpan span, memory::Pool& pool)
      : span_(std::move(span)), pool_(pool), pushed_until_(span_.begin), taken_until_(span_.begin) {}

  const FileSpan& span() const { return span_; }
  uint64_t taken_until() const { return taken_until_; }

  // As much as leaves room in a block for looking back, and for alignment.
  size_t RangeBytes() const {
    const size_t room = span_.piece_bytes - std::min(kCopyAlignment, span_.piece_bytes / 2);
    const std::optional<size_t> row_bytes = span_.format->FixedRowBytes();
    return row_bytes ? std::max<size_t>(room / *row_bytes, 1) * *row_bytes : room - ShortLookBack();
  }

  std::optional<engine::Delivery> NextRange() {
    if (abandoned_ || pushed_until_ == span_.end) return std::nullopt;
    const uint64_t begin = pushed_until_;
    const uint64_t end = pushed_until_ = std::min(begin + RangeBytes(), span_.end);
    // `confirm` outlives `decode`, and so owns what they share.
    auto extent = std::make_unique<RowExtent>();
    return engine::Delivery{
        .producer = span_.name,
        .decode = [this, begin, end, &found = *extent] { return Decode(begin, end, found); },
        .confirm = [self = shared_from_this(), extent = std::move(extent)] { return self->Confirm(*extent); },
        .locate =
            [this] {
              FilePlace place = span_.place;
              place.offset = taken_until_;
              return place.Packed();
            },
        .fraction_read = static_cast<double>(end) / static_cast<double>(span_.end)};
  }

 private:
  // On any worker: the rows that end within [begin, end).
  engine::Decoded Decode(uint64_t begin, uint64_t end, RowExtent& extent) const {
    if (abandoned_) return {};
    const Format& format = *span_.format;
    Payload payload = ReadFromRowStart(begin, end);
    const size_t whole = format.WholeRows(payload.bytes, *span_.header);
    if (whole == 0) return {};
    const uint64_t first = end - payload.bytes.size();
    payload.bytes = payload.bytes.substr(0, whole);
    engine::Decoded decoded = format.Decode(payload, *span_.header, pool_);
    extent = {first, first + whole};
    return decoded;
  }

  // For each range in order.
  bool Confirm(const RowExtent& extent) {
    if (extent.begin != taken_until_ || extent.end == extent.begin) abandoned_ = true;
    if (!abandoned_) taken_until_ = extent.end;
    return !abandoned_;
  }

  size_t ShortLookBack() const { return std::min<size_t>(span_.piece_bytes / 4, 1024); }

  // The guess is where rows would end if one began some way back. Should that be within quotes, the
  // closing one seldom passes for an opening one, so even line ends in quotes rarely mislead it.
  Payload ReadFromRowStart(uint64_t begin, uint64_t end) const {
    if (span_.format->FixedRowBytes()) return Read(begin, end);
    for (const size_t look_back : {ShortLookBack(), RangeBytes()}) {
      const size_t behind = std::min<uint64_t>(look_back, begin - span_.begin);
      Payload payload = Read(begin - behind, end);
      const size_t earlier_rows = span_.format->WholeRows(payload.bytes.substr(0, behind), *span_.header);
      payload.bytes.remove_prefix(earlier_rows);
      if (earlier_rows != 0 || begin - behind == span_.begin) return payload;
    }
    return {};
  }

  // All of it or nothing.
  Payload Read(uint64_t begin, uint64_t end) const {
    const size_t size = end - begin;
    const size_t shift = begin % kCopyAlignment;
    auto block = std::make_shared<memory::Block>(pool_.Allocate(shift + size));
    char* const data = reinterpret_cast<char*>(block->data()) + shift;
    if (::pread(span_.file->get(), data, size, static_cast<off_t>(begin)) != static_cast<ssize_t>(size))
      return {};
    return {{data, size}, std::move(block)};
  }

  const FileSpan span_;
  memory::Pool& pool_;
  std::atomic<bool> abandoned_ = false;
  uint64_t pushed_until_;
  uint64_t taken_until_;  // The feed's, until every range has had its turn.
};

}  // namespace

void Fields(auto& io, FilePlace& it) {
  io(it.first_time, it.name, it.offset, it.head_bytes, it.head_checksum);
}

FilePlace FilePlace::Parse(const std::string& packed) {
  FilePlace place;
  if (!packed.empty()) storage::Unpack(packed, place);
  return place;
}

std::string FilePlace::Packed() const { return storage::Pack(*this); }

uint64_t ReadInParallel(FileSpan span, Pump& pump) {
  const auto read = std::make_shared<ParallelRead>(std::move(span), pump.engine().pool());
  pump.PushAll([read] { return read->NextRange(); }, std::max(read->RangeBytes(), read->span().piece_bytes));
  pump.WaitUntilConfirmed(read->span().name);
  return read->taken_until();
}

}  // namespace penstock::ingress
