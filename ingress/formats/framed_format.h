#pragma once

#include "engine/base/error.h"
#include "ingress/formats/format.h"

namespace penstock::ingress {

// A format of our own, whose payloads are never files: each comes whole, has no header, and is not cut.
class FramedFormat : public Format {
 public:
  size_t WholeRows(std::string_view /*bytes*/, std::optional<std::string_view> /*header*/) const final {
    return 0;
  }
  Wrapping wrapping() const final { return Wrapping::kNone; }
  RowBounds row_bounds() const final { return RowBounds::kMessage; }
  std::optional<FileHeader> Header(std::string_view /*bytes*/) const final { return FileHeader(); }
  bool MayCut(std::string_view /*message*/) const final { return false; }
  uint64_t CountLines(std::string_view bytes) const final { return CountRows(bytes, std::nullopt); }
  std::string Preamble() const final { return {}; }
  void Encode(engine::Columns /*columns*/, size_t /*rows*/, std::string& /*out*/) const override {
    CheckFailed("a format that is only read is not written", __FILE__, __LINE__);
  }
};

}  // namespace penstock::ingress
