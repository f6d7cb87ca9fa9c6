#include "engine/state/saved_run.h"

#include <xxhash.h>

#include <algorithm>

#include "engine/base/error.h"

namespace penstock::engine {
namespace {

constexpr uint32_t kSavedMagic = 0x4254'5350;  // "PSTB"
constexpr uint32_t kSavedVersion = 1;

// Little-endian, and followed by the keys (if there is a key), the records, and the long strings in
// the order of the records and their fields. In a record, such a string is its size and 12 zero bytes.
struct SavedHeader {
  uint32_t magic;
  uint32_t version;
  uint64_t checksum;  // Of all that follows it.
  uint64_t shape_fingerprint;
  uint32_t store;
  uint32_t record_count;
  EventTime first_window_end;
  EventTime last_window_end;
};
static_assert(std::has_unique_object_representations_v<SavedHeader>);

uint64_t ChecksumOf(std::string_view bytes) {
  bytes.remove_prefix(offsetof(SavedHeader, shape_fingerprint));
  return XXH3_64bits(bytes.data(), bytes.size());
}

uint64_t FingerprintOf(const RecordShape& shape) {
  std::string text;
  const auto describe = [&](Type type, bool nullable) { text += type.ToString() + (nullable ? "?," : ","); };
  for (const KeyCodec::Part& part : shape.key.codec().parts()) describe(part.type, part.nullable);
  text += ';';
  for (const Field& field : shape.layout->fields) describe(field.type, field.nullable());
  return XXH3_64bits(text.data(), text.size());
}

SavedHeader HeaderOf(std::string_view bytes) {
  return LoadUnaligned<SavedHeader>(reinterpret_cast<const std::byte*>(bytes.data()));
}

// Calls visit(at, size) for each string that is not inline.
template <typename Visit>
void ForEachLongText(const Layout& layout, std::byte* records, size_t count, Visit visit) {
  std::vector<uint32_t> offsets;
  for (const Field& field : layout.fields) {
    if (field.encoding == Encoding::kText) offsets.push_back(field.offset);
  }
  for (size_t i = 0; i < count && !offsets.empty(); ++i) {
    for (const uint32_t offset : offsets) {
      std::byte* at = records + i * layout.stride + offset;
      if (const auto size = LoadUnaligned<uint32_t>(at); size > Text::kInlineBytes) visit(at, size);
    }
  }
}

std::string Saved(SavedPlace place, const RecordShape& shape, std::span<const RunPiece> pieces,
                  size_t count) {
  std::string bytes(sizeof(SavedHeader), '\0');
  for (const RunPiece& piece : pieces) {
    if (shape.keyed()) bytes.append(reinterpret_cast<const char*>(piece.keys), piece.size * sizeof(uint64_t));
  }
  const size_t records_start = bytes.size();
  for (const RunPiece& piece : pieces)
    bytes.append(reinterpret_cast<const char*>(piece.records), piece.size * shape.stride());
  std::string texts;
  ForEachLongText(*shape.layout, reinterpret_cast<std::byte*>(bytes.data() + records_start), count,
                  [&](std::byte* at, uint32_t size) {
                    const auto text = LoadUnaligned<Text>(at);
                    texts += text.view();
                    std::memset(at + sizeof(size), 0, Text::kInlineBytes);
                  });
  bytes += texts;
  SavedHeader header{kSavedMagic,
                     kSavedVersion,
                     0,
                     FingerprintOf(shape),
                     place.store,
                     static_cast<uint32_t>(count),
                     place.windows.first_end,
                     place.windows.last_end};
  std::memcpy(bytes.data(), &header, sizeof(header));
  header.checksum = ChecksumOf(bytes);
  std::memcpy(bytes.data(), &header, sizeof(header));
  return bytes;
}

}  // namespace

void SaveRecords(SavedPlace place, const RecordShape& shape, std::span<const RunPiece> pieces,
                 const Operator::StateWriter& write) {
  std::vector<RunPiece> taken;
  size_t count = 0;
  for (const RunPiece& piece : pieces) {
    for (size_t first = 0; first < piece.size; first += taken.back().size) {
      if (count == kMostSavedRecords)
        write(Saved(place, shape, std::exchange(taken, {}), std::exchange(count, 0)));
      taken.push_back(
          piece.Slice(first, std::min(piece.size - first, kMostSavedRecords - count), shape.stride()));
      count += taken.back().size;
    }
  }
  if (count != 0) write(Saved(place, shape, taken, count));
}

SavedRun::SavedRun(std::string_view bytes) : bytes_(bytes) {
  if (bytes.size() < sizeof(SavedHeader) || HeaderOf(bytes).magic != kSavedMagic)
    throw Error("saved state is damaged: it has no header");
  const SavedHeader header = HeaderOf(bytes);
  if (header.version != kSavedVersion) {
    throw Error("saved state is of version " + std::to_string(header.version) +
                ", and this program reads version " + std::to_string(kSavedVersion));
  }
  if (header.checksum != ChecksumOf(bytes)) throw Error("saved state is damaged: its checksum is wrong");
  place_ = {header.store, {header.first_window_end, header.last_window_end}};
}

size_t SavedRun::record_count() const { return HeaderOf(bytes_).record_count; }

std::span<const Pair> SavedRun::Read(const RecordShape& shape) {
  const SavedHeader header = HeaderOf(bytes_);
  if (header.shape_fingerprint != FingerprintOf(shape))
    throw Error("saved state has other columns than this query keeps");
  std::string_view rest = bytes_.substr(sizeof(header));
  const auto take = [&](size_t size) {
    if (size > rest.size()) throw Error("saved state is damaged: it is shorter than its header says");
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  };
  const size_t count = header.record_count;
  const auto keys = std::as_bytes(std::span(take(shape.keyed() ? count * sizeof(uint64_t) : 0)));
  const auto records = std::as_bytes(std::span(take(count * shape.stride())));
  // A spare byte gives records of no size an address.
  records_.reserve(records.size() + 1);
  records_.assign(records.begin(), records.end());
  ForEachLongText(*shape.layout, records_.data(), count,
                  [&](std::byte* at, uint32_t size) { StoreUnaligned(at, Text(take(size))); });
  pairs_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    pairs_[i] = {keys.empty() ? 0 : LoadUnaligned<uint64_t>(&keys[i * sizeof(uint64_t)]),
                 records_.data() + i * shape.stride()};
  }
  return pairs_;
}

}  // namespace penstock::engine
