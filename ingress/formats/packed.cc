#include <algorithm>
#include <cstring>
#include <functional>

#include "engine/base/value_text.h"
#include "engine/data/fields.h"
#include "ingress/formats/formats.h"
#include "ingress/formats/quick_parse.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

class PackedFormat final : public Format {
 public:
  explicit PackedFormat(const Schema& columns) : columns_(columns), layout_(engine::Layout::Packed(columns)) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].type.IsTimestamp() || columns[i].type.IsText()) checked_columns_.push_back(i);
    }
  }

  const engine::LayoutPtr& layout() const override { return layout_; }

  size_t WholeRows(std::string_view bytes, std::optional<std::string_view> /*header*/) const override {
    return bytes.size() - bytes.size() % stride();
  }
  Wrapping wrapping() const override { return Wrapping::kNone; }

  std::optional<size_t> FixedRowBytes() const override { return stride(); }

  std::optional<FileHeader> Header(std::string_view /*bytes*/) const override { return FileHeader(); }

  bool MayCut(std::string_view message) const override { return WhyNotRows(message).empty(); }

  uint64_t CountLines(std::string_view bytes) const override { return bytes.size() / stride(); }

  uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> /*header*/) const override {
    return (bytes.size() + stride() - 1) / stride();
  }

  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                         memory::Pool& pool) const override {
    const size_t size = payload.bytes.size();
    const size_t rows = size / stride();
    engine::Decoded decoded;
    decoded.line_count = CountRows(payload.bytes, header);
    if (!header) {
      if (std::string fault = WhyNotRows(payload.bytes); !fault.empty()) {
        decoded.Reject({.line = 1, .cause = std::move(fault)});
        decoded.rejected = decoded.line_count;
        return decoded;
      }
    }
    const auto* records = reinterpret_cast<const std::byte*>(payload.bytes.data());
    if (!AllValid(records, rows)) {
      CopyValidRows(records, rows, pool, decoded);
    } else if (rows != 0) {
      decoded.bundle = std::make_shared<engine::Bundle>(layout_, records, rows, payload.owner);
    }
    if (size % stride() != 0) decoded.Reject({.line = rows + 1, .cause = PartialRow(size % stride())});
    return decoded;
  }

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    for (size_t i = 0; i < columns.size(); ++i) CheckWritable(columns_[i], *columns[i], rows);
    const size_t start = out.size();
    out.resize(start + rows * stride());
    engine::TextArena unused({});  // CHAR(n) lies within the record.
    for (size_t i = 0; i < columns.size(); ++i) {
      engine::StoreField(layout_->fields[i], *columns[i], rows, reinterpret_cast<std::byte*>(&out[start]),
                         stride(), unused);
    }
  }

  std::string Preamble() const override { return {}; }

  std::string Continuation(const FileOutline& file) const override {
    if (file.size_bytes % stride() != 0) throw Error(PartialRow(file.size_bytes % stride()));
    return {};
  }

 private:
  size_t stride() const { return layout_->stride; }

  std::string PartialRow(size_t bytes) const {
    return "the last row has only " + std::to_string(bytes) + " of its " + std::to_string(stride()) +
           " bytes";
  }

  // Messages arrive whole, so one of the wrong length was written with another layout, and what
  // look like its rows are not.
  std::string WhyNotRows(std::string_view message) const {
    if (message.starts_with("\x93NUMPY"))
      return "the input is a .npy file; write the array with tofile instead";
    if (message.size() % stride() == 0) return {};
    return "a length of " + std::to_string(message.size()) + " bytes is no multiple of the row size, " +
           std::to_string(stride()) + " bytes, so no row was taken; check the order and types of the fields";
  }

  static std::string_view CharsOf(const engine::Field& field, const std::byte* record) {
    return {reinterpret_cast<const char*>(record + field.offset), field.width};
  }

  static bool IsValid(const engine::Field& field, const std::byte* record) {
    if (field.type.IsText()) return IsUtf8(CharsOf(field, record));
    return RangeOf(field.type).Contains(engine::LoadUnaligned<int64_t>(record + field.offset));
  }

  // The bits that are set in `transform` of any row's word at `at`. With no branch for a row, this runs
  // as fast as the rows can be loaded.
  template <typename Transform>
  uint64_t BitsOfAny(const std::byte* at, size_t rows, Transform transform) const {
    const size_t step = stride();
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t row = 0; row < rows; ++row)
      bits |= transform(engine::LoadUnaligned<uint64_t>(at + row * step));
    return bits;
  }

  // False says nothing. It reads up to seven bytes beyond the field.
  bool IsPlainlyValid(const engine::Field& field, const std::byte* records, size_t rows) const {
    const std::byte* const at = records + field.offset;
    if (field.type.IsTimestamp()) {
      const IntRange range = RangeOf(field.type);
      const auto margins = [range](uint64_t time) {
        return (time - static_cast<uint64_t>(range.least)) | (static_cast<uint64_t>(range.greatest) - time);
      };
      return BitsOfAny(at, rows, margins) >> 63 == 0;
    }
    for (size_t done = 0; done < field.width; done += 8) {
      const uint64_t bits = BitsOfAny(at + done, rows, std::identity());
      if ((bits << 8 * (8 - std::min<size_t>(field.width - done, 8)) & EveryByte(0x80)) != 0) return false;
    }
    return true;
  }

  bool AllValid(const std::byte* records, size_t rows) const {
    constexpr size_t kCachedBytes = size_t{16} << 10;
    const size_t block_rows = std::max<size_t>(kCachedBytes / stride(), 1);
    const size_t last_rows = std::min(rows, (7 + stride() - 1) / stride());
    for (size_t first = 0, count = 0; first < rows && !checked_columns_.empty(); first += count) {
      const bool may_read_beyond = first < rows - last_rows;
      count = may_read_beyond ? std::min(block_rows, rows - last_rows - first) : last_rows;
      const std::byte* const block = records + first * stride();
      for (const size_t column : checked_columns_) {
        const engine::Field& field = layout_->fields[column];
        if (may_read_beyond && IsPlainlyValid(field, block, count)) continue;
        for (size_t row = 0; row < count; ++row) {
          if (!IsValid(field, block + row * stride())) return false;
        }
      }
    }
    return true;
  }

  static std::string WhyNotValid(const engine::Field& field, const std::byte* record) {
    if (field.type.IsText()) return Quoted(CharsOf(field, record)) + " is not valid UTF-8";
    return std::to_string(engine::LoadUnaligned<int64_t>(record + field.offset)) +
           " is out of range for a timestamp, which is epoch milliseconds from year 0 to 9999";
  }

  void CopyValidRows(const std::byte* records, size_t rows, memory::Pool& pool,
                     engine::Decoded& decoded) const {
    engine::BundleBuilder builder(layout_, {&pool});
    builder.Reserve(rows);
    for (size_t row = 0; row < rows; ++row) {
      const std::byte* record = records + row * stride();
      const auto bad = std::find_if(checked_columns_.begin(), checked_columns_.end(),
                                    [&](size_t column) { return !IsValid(layout_->fields[column], record); });
      if (bad == checked_columns_.end()) {
        decoded.lines.Note(builder.size(), row + 1);
        std::memcpy(builder.Append(), record, stride());
      } else if (decoded.wants_reasons()) {
        decoded.Reject({.line = row + 1,
                        .column = columns_[*bad].name,
                        .cause = WhyNotValid(layout_->fields[*bad], record),
                        .text = HexText({reinterpret_cast<const char*>(record), stride()})});
      } else {
        ++decoded.rejected;
      }
    }
    if (builder.size() != 0) decoded.bundle = builder.Finish();
  }

  static void CheckWritable(const Column& column, const engine::Vector& values, size_t rows) {
    if (values.may_have_nulls() && std::memchr(values.nulls(), 1, rows) != nullptr) {
      throw Error("column " + Quoted(column.name) + " is NULL, which the packed format cannot hold",
                  "give it a value with COALESCE");
    }
    for (size_t row = 0; column.type.IsText() && row < rows; ++row) {
      const std::string_view text = values.values<engine::Text>()[row].view();
      if (std::ssize(text) <= column.type.precision) continue;
      throw Error(Quoted(text) + " takes " + std::to_string(text.size()) +
                  " bytes, too many for the packed " + column.type.ToString() + " column " +
                  Quoted(column.name));
    }
  }

  const Schema columns_;
  const engine::LayoutPtr layout_;
  std::vector<size_t> checked_columns_;  // Those for which some bytes are no value.
};

}  // namespace

FormatPtr MakePackedFormat(const Schema& columns, Options& /*options*/, bool /*has_event_time*/) {
  return std::make_shared<PackedFormat>(columns);
}

}  // namespace penstock::ingress
