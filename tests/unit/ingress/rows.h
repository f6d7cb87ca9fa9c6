#pragma once

#include <deque>
#include <string>
#include <vector>

#include "engine/data/fields.h"
#include "ingress/formats/format.h"
#include "ingress/formats/text_fields.h"
#include "tests/support/catch.h"

// Rows as text that a test can compare: values between bars, and NULL as <null>.
namespace penstock::ingress::testing {

using Strings = std::vector<std::string>;

// The columns of a bundle of at most kBatchRows rows, which must outlive this.
class Batch {
 public:
  explicit Batch(const engine::Bundle& bundle) {
    for (const engine::Field& field : bundle.layout().fields) {
      engine::Vector& vector = vectors_.emplace_back(field.type.lane());
      engine::LoadField(field, bundle.record(0), bundle.layout().stride, bundle.size(), vector);
      columns_.push_back(&vector);
    }
  }
  engine::Columns columns() const { return columns_; }

 private:
  std::deque<engine::Vector> vectors_;
  std::vector<const engine::Vector*> columns_;
};

inline void AppendRows(const engine::BundleRef& bundle, Strings& rows) {
  for (size_t first = 0; bundle != nullptr && first < bundle->size(); first += engine::kBatchRows) {
    const engine::BundleRef slice =
        bundle->Slice(first, std::min(engine::kBatchRows, bundle->size() - first));
    const Batch batch(*slice);
    for (size_t row = 0; row < slice->size(); ++row) {
      std::string& text = rows.emplace_back();
      for (size_t i = 0; i < batch.columns().size(); ++i) {
        if (i != 0) text += '|';
        if (batch.columns()[i]->IsNull(row)) {
          text += "<null>";
        } else {
          AppendValue(bundle->layout().fields[i].type, *batch.columns()[i], row, text);
        }
      }
    }
  }
}

inline bool Contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

// The message of the Error that `action` throws.
template <typename Action>
std::string ErrorOf(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace penstock::ingress::testing

// Checks that `text` has `part` in it, and shows both if not.
#define CHECK_HAS(text, part)                                        \
  do {                                                               \
    const std::string whole_text = (text);                           \
    CAPTURE(whole_text);                                             \
    CHECK(::penstock::ingress::testing::Contains(whole_text, part)); \
  } while (false)
