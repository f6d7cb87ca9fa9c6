#include "ingress/transports/pieces.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "engine/runtime/engine.h"
#include "ingress/protocol/wire.h"

namespace penstock::ingress {
namespace {

// Reports a message's counts once the last of its pieces has let go of it.
struct Tally {
  ~Tally() { done(total); }

  Callback<void(const Receipt&)> done;
  std::mutex mutex;
  Receipt total;
};

void PushPiece(const FedTable& table, Rows rows, std::optional<storage::Sequel> sequel,
               engine::Delivery delivery) {
  delivery.bytes = protocol::Cost(rows.payload.bytes.size());
  delivery.lines_before = rows.lines_before;
  storage::RawRows raw{
      .header = std::move(rows.header), .message = std::move(rows.message), .sequel = std::move(sequel)};
  if (!rows.payload.bytes.empty()) raw.payloads.push_back(std::move(rows.payload));
  PushRaw(table, std::move(raw), std::move(delivery));
}

// About `wanted` bytes of whole rows, or more to get past `least` bytes or a long row.
size_t PieceLength(const Format& format, std::string_view bytes, std::string_view header, size_t least,
                   size_t wanted) {
  for (; wanted < bytes.size(); wanted *= 2) {
    if (const size_t whole = format.WholeRows(bytes.substr(0, wanted), header); whole > least) return whole;
  }
  return bytes.size();
}

}  // namespace

size_t PieceBytes(const FedTable& table) {
  // Several fit the table's allowance, so that they are decoded in parallel.
  return std::clamp(table.feed->engine().in_flight_bytes() / 4, size_t{16} << 10, size_t{1} << 20);
}

void PushRaw(const FedTable& table, storage::RawRows rows, engine::Delivery delivery) {
  const auto raw = std::make_shared<storage::RawRows>(std::move(rows));
  if (!raw->payloads.empty()) {
    delivery.input = raw->payloads.front().bytes;
    delivery.count_rows = [format = table.format, raw] { return raw->Count(*format); };
    delivery.decode = [format = table.format, raw, is_logged = table.log != nullptr,
                       &pool = table.feed->engine().pool()] {
      if (is_logged && raw->payloads.size() == 1) raw->checksum = storage::Checksum(raw->payloads[0].bytes);
      return raw->Decode(*format, pool);
    };
  }
  if (table.log != nullptr) delivery.raw = storage::RawRowsPtr(raw);
  table.feed->Push(std::move(delivery));
}

void PushRows(const FedTable& table, Rows rows, engine::Delivery delivery) {
  const Format& format = *table.format;
  const size_t wanted = PieceBytes(table);
  std::string_view& rest = rows.payload.bytes;
  if (rest.size() <= wanted || (!rows.header && !format.MayCut(rest)))
    return PushPiece(table, std::move(rows), std::nullopt, std::move(delivery));

  const auto tally = std::make_shared<Tally>();
  tally->done = std::move(delivery.done);
  const auto count = [tally](const Receipt& receipt) {
    const std::lock_guard lock(tally->mutex);
    AddReceipt(receipt, tally->total);
  };
  const FileHeader start = rows.header ? FileHeader() : format.Header(rest).value_or(FileHeader());
  const auto header = rows.header ? rows.header : std::make_shared<const std::string>(start.text);
  while (true) {
    const size_t length = PieceLength(format, rest, *header, rows.header ? 0 : start.size_bytes, wanted);
    if (length == rest.size()) break;
    const std::string_view piece = rest.substr(0, length);
    const uint64_t lines_after = rows.lines_before + format.CountLines(piece);
    PushPiece(table, {{piece, rows.payload.owner}, rows.header, rows.lines_before, rows.message},
              storage::Sequel{*header, lines_after},
              {.producer = delivery.producer,
               .transport = delivery.transport,
               .promises_only = delivery.promises_only,
               .paused = delivery.paused,
               .done = count});
    rows.header = header;
    rows.lines_before = lines_after;
    rest.remove_prefix(length);
  }
  delivery.done = count;
  PushPiece(table, std::move(rows), std::nullopt, std::move(delivery));
}

void AddReceipt(const Receipt& part, Receipt& total) {
  total.accepted += part.accepted;
  total.rejected += part.rejected;
  total.unread += part.unread;
  total.unsaved |= part.unsaved;
  if (part.rejections.empty()) return;
  std::vector<Rejection>& kept = total.rejections;
  kept.insert(kept.end(), part.rejections.begin(), part.rejections.end());
  std::stable_sort(kept.begin(), kept.end(), [](const auto& a, const auto& b) { return a.line < b.line; });
  kept.resize(std::min(kept.size(), engine::Decoded::kMostRejections));
}

}  // namespace penstock::ingress
