#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/data/bundle.h"
#include "ingress/formats/protobuf_binding.h"

namespace penstock::ingress {

// The quick way through usual protobuf messages: one pass that stores each value as it comes, over a copy of
// the record of an empty message. It takes those whose columns' fields are good numbers, strings, enums and
// timestamps outside any oneof, and gives the rows that the full decoder would. It borrows the binding and
// the builder, and is used by one thread.
class FlatProtobufReader {
 public:
  // `empty_record` lacks the `needed` columns, which have no value if their fields are absent.
  FlatProtobufReader(const ProtoBinding& binding, std::vector<std::byte> empty_record,
                     const std::vector<uint32_t>& needed, engine::BundleBuilder& builder);

  // Appends the rows of the delimited messages that `run` starts with, up to the first that it must leave,
  // and removes them from it. Returns their number.
  size_t Read(std::string_view& run);

 private:
  enum class Action : uint8_t {
    kSkip,
    kNote,  // That it has come.
    kLeave,
    kBoolean,
    kInteger,
    kZigzag,
    kSFixed32,
    kAsItIs,
    kWiden,
    kString,
    kEnumName,
    kTimestamp,
  };

  struct Step {
    Action action = Action::kSkip;
    WireType wire_type = WireType::kVarint;
    engine::Field stored{};
    IntRange range{};
    uint64_t flag = 0;  // Not 0 if it matters whether the field has come.
    const ProtoEnum* enumeration = nullptr;
  };

  static Action ActionFor(const BoundField& field);
  bool ReadMessage(std::string_view message, const char* limit, std::byte* record);
  bool Store(const Step& step, uint64_t bits, const char* data, const char* limit, std::byte* record);

  const BoundMessage& row_;
  const std::vector<std::byte> empty_record_;
  engine::BundleBuilder& builder_;
  std::vector<Step> steps_;  // By field number.
  uint64_t needed_flags_ = 0;
  bool is_usable_ = true;
};

}  // namespace penstock::ingress
