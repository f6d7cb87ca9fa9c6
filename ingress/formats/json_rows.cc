#include "ingress/formats/json_rows.h"

#include <utility>

#include "ingress/formats/formats.h"

namespace penstock::ingress {
namespace {

class OwnOrJsonFormat final : public Format {
 public:
  OwnOrJsonFormat(FormatPtr own, FormatPtr json) : own_(std::move(own)), json_(std::move(json)) {}

  size_t WholeRows(std::string_view bytes, std::optional<std::string_view> header) const override {
    return header == kJsonRowsHeader ? json_->WholeRows(bytes, "") : own_->WholeRows(bytes, header);
  }
  uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> header) const override {
    return header == kJsonRowsHeader ? json_->CountRows(bytes, "") : own_->CountRows(bytes, header);
  }
  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                         memory::Pool& pool) const override {
    return header == kJsonRowsHeader ? json_->Decode(payload, "", pool) : own_->Decode(payload, header, pool);
  }

  const engine::LayoutPtr& layout() const override { return own_->layout(); }
  std::string WhyNeverWhole(std::string_view bytes) const override { return own_->WhyNeverWhole(bytes); }
  Wrapping wrapping() const override { return own_->wrapping(); }
  bool tells_nulls_apart() const override { return own_->tells_nulls_apart(); }
  std::optional<FileHeader> Header(std::string_view bytes) const override { return own_->Header(bytes); }
  uint64_t CountLines(std::string_view bytes) const override { return own_->CountLines(bytes); }
  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    own_->Encode(columns, rows, out);
  }
  std::string Preamble() const override { return own_->Preamble(); }
  std::string Continuation(const FileOutline& file) const override { return own_->Continuation(file); }

 private:
  const FormatPtr own_;
  const FormatPtr json_;
};

}  // namespace

FormatPtr JsonRowsFormat(const Format& own, const Schema& columns) {
  Options none(std::vector<Option>{});
  return own.tells_nulls_apart() ? nullptr : MakeJsonFormat(columns, none, false);
}

FormatPtr WithJsonRows(FormatPtr own, const Schema& columns) {
  FormatPtr json = JsonRowsFormat(*own, columns);
  return json != nullptr ? std::make_shared<OwnOrJsonFormat>(std::move(own), std::move(json)) : own;
}

}  // namespace penstock::ingress
