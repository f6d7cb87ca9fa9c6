#include "ingress/formats/unwrapper.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "engine/base/error.h"
#include "engine/base/utf8.h"
#include "ingress/formats/text_fields.h"
#include "ingress/formats/unwrapper_layers.h"

namespace penstock::ingress {
namespace {

constexpr size_t kUnwrappedBytes = size_t{256} << 10;

class GzipLayer final : public Unwrapper::Layer {
 public:
  GzipLayer() = default;
  GzipLayer(const GzipLayer&) = delete;
  ~GzipLayer() override { inflateEnd(&stream_); }

  std::optional<bool> Recognise(std::string_view start) override {
    constexpr std::string_view kMagic = "\x1f\x8b";
    constexpr int kWithGzipHeader = 16;
    if (!start.starts_with(kMagic)) return kMagic.starts_with(start) ? std::nullopt : std::optional(false);
    if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
    return true;
  }

  void Convert(std::string_view& in, std::string& out) override {
    // Files may be joined end to end, and tapes pad them with zeros.
    if (!within_member_) in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));
    if (!within_member_ && in.empty()) return;
    within_member_ = true;
    const size_t offered = std::min(in.size(), kUnwrappedBytes);
    out.resize(kUnwrappedBytes);
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = static_cast<uInt>(offered);
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    in.remove_prefix(offered - stream_.avail_in);
    taken_bytes_ += offered - stream_.avail_in;
    out.resize(out.size() - stream_.avail_out);
    if (status == Z_STREAM_END) {
      within_member_ = false;
      inflateReset(&stream_);
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      throw Error("the gzip data is damaged before byte " + std::to_string(taken_bytes_) + ": " +
                  (stream_.msg != nullptr ? stream_.msg : zError(status)));
    }
  }

  void Finish(std::string& /*out*/) override {
    if (within_member_) throw Error("the gzip data is cut short");
  }

 private:
  z_stream stream_{};
  bool within_member_ = false;
  uint64_t taken_bytes_ = 0;
};

class Utf16Layer final : public Unwrapper::Layer {
 public:
  std::optional<bool> Recognise(std::string_view start) override {
    // A short first line must not wait for more, and in UTF-16 it would have a zero byte.
    if (start.size() < kSignatureBytes) {
      const bool is_line =
          start.ends_with('\n') && start.size() > 1 && start.find('\0') == std::string_view::npos;
      if (!start.starts_with("\xff\xfe") && !start.starts_with("\xfe\xff"))
        return is_line ? std::optional(false) : std::nullopt;
    }
    big_endian_ = start[0] == '\xfe' || start[0] == '\0';
    return IsUtf16(start);
  }

  void Convert(std::string_view& in, std::string& out) override {
    for (; !in.empty() && out.size() < kUnwrappedBytes; in.remove_prefix(1)) {
      const auto byte = static_cast<uint8_t>(in.front());
      if (!first_byte_) {
        first_byte_ = byte;
        continue;
      }
      const uint8_t first = *std::exchange(first_byte_, std::nullopt);
      Add(big_endian_ ? first << 8 | byte : byte << 8 | first, out);
    }
  }

  void Finish(std::string& out) override {
    if (high_surrogate_ != 0) AppendUtf8(high_surrogate_, out);
    if (first_byte_) throw Error("the UTF-16 text ends in the middle of a character");
  }

 private:
  // Half a pair becomes bytes that are not UTF-8, and so costs only its own row.
  void Add(char32_t unit, std::string& out) {
    // The text starts with a mark, so that a table that expects Latin-1 can tell.
    constexpr char32_t kMark = 0xFEFF;
    if (units_ == 0 && unit != kMark) AppendUtf8(kMark, out);
    if (units_++ == 1 && unit == 0) throw Error(std::string(kIsUtf32));
    const char32_t high = std::exchange(high_surrogate_, 0);
    const bool is_low = unit >= 0xDC00 && unit <= 0xDFFF;
    if (high != 0 && is_low) return AppendUtf8(0x10000 + ((high - 0xD800) << 10) + (unit - 0xDC00), out);
    if (high != 0) AppendUtf8(high, out);
    if (unit >= 0xD800 && unit < 0xDC00) {
      high_surrogate_ = unit;
    } else {
      AppendUtf8(unit, out);
    }
  }

  bool big_endian_ = false;
  uint64_t units_ = 0;
  std::optional<uint8_t> first_byte_;
  char32_t high_surrogate_ = 0;
};

}  // namespace

struct Unwrapper::Stage {
  std::unique_ptr<Layer> layer;
  std::optional<bool> applies;
  std::string start;  // All that has come, until that is known.
  std::string_view in;
  std::string out;
  std::optional<Error> failure;  // It follows `out`.
  bool finished = false;
};

Unwrapper::Unwrapper(Wrapping wrapping) {
  if (wrapping == Wrapping::kNone) return;
  layers_.push_back({std::make_unique<GzipLayer>()});
  if (wrapping != Wrapping::kGzip) layers_.push_back({std::make_unique<Utf16Layer>()});
  if (wrapping == Wrapping::kJson) layers_.push_back({MakeJsonLinesLayer()});
}

Unwrapper::Unwrapper(Unwrapper&& other) noexcept = default;
Unwrapper::~Unwrapper() = default;

std::string_view Unwrapper::Next() { return Pull(layers_.size()); }

bool Unwrapper::is_plain() const {
  return raw_.empty() && std::ranges::all_of(layers_, [](const Stage& stage) {
           return stage.applies == false && stage.in.empty();
         });
}

bool Unwrapper::HasEnded(size_t count) const { return count == 0 ? ended_ : layers_[count - 1].finished; }

std::string_view Unwrapper::Pull(size_t count) {
  if (count == 0) return std::exchange(raw_, {});
  Stage& stage = layers_[count - 1];
  while (!stage.applies) {
    const std::string_view more = Pull(count - 1);
    if (more.empty() && !HasEnded(count - 1)) return {};
    stage.in = stage.start.empty() ? more : stage.start.append(more);
    stage.applies = more.empty() ? false : stage.layer->Recognise(stage.in);
    if (!stage.applies && stage.start.empty()) stage.start = more;
  }
  if (!*stage.applies) {
    if (stage.in.empty()) stage.in = Pull(count - 1);
    stage.finished = stage.in.empty() && HasEnded(count - 1);
    return std::exchange(stage.in, {});
  }
  stage.out.clear();
  try {
    while (!stage.failure && !stage.finished) {
      stage.layer->Convert(stage.in, stage.out);
      if (!stage.out.empty()) break;
      if (stage.in.empty()) stage.in = Pull(count - 1);
      if (!stage.in.empty()) continue;
      if (!HasEnded(count - 1)) break;
      stage.layer->Finish(stage.out);
      stage.finished = true;
    }
  } catch (const Error& error) {
    stage.failure = error;
  }
  if (stage.out.empty() && stage.failure) throw Error(*stage.failure);
  return stage.out;
}

}  // namespace penstock::ingress
