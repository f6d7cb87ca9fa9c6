#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// What a protobuf descriptor says of a message, in plain types, so that libprotobuf stays behind one source
// file. Any thread may call.
namespace penstock::ingress {

// As descriptor.proto numbers them.
enum class ProtoKind : uint8_t {
  kDouble = 1,
  kFloat,
  kInt64,
  kUInt64,
  kInt32,
  kFixed64,
  kFixed32,
  kBool,
  kString,
  kGroup,
  kMessage,
  kBytes,
  kUInt32,
  kEnum,
  kSFixed32,
  kSFixed64,
  kSInt32,
  kSInt64,
};

struct ProtoEnum {
  std::map<int32_t, std::string> names;  // Of aliases, the first.
  std::map<std::string, int32_t, std::less<>> numbers;
  bool is_closed = false;  // As in proto2, where a number that it lacks is an unknown field.
};

struct ProtoMessage;

struct ProtoField {
  std::string name;
  std::string type_name;  // Of one value: "sint32", or the full name of a message or an enum.
  uint32_t number = 0;
  ProtoKind kind = ProtoKind::kInt32;
  bool is_repeated = false;
  bool is_map = false;  // Repeated too, and of messages with a key and a value.
  bool is_packed = false;
  bool is_required = false;
  bool has_presence = false;  // Whether to be absent differs from having the default value.
  int oneof = -1;
  // The default value, as the wire would hold it.
  uint64_t default_bits = 0;
  std::string default_bytes;
  const ProtoMessage* message = nullptr;
  const ProtoEnum* enumeration = nullptr;
};

struct ProtoMessage {
  std::string name;  // In full.
  std::vector<ProtoField> fields;
};

// A message, first, and the types that its fields lead to. They point to each other, perhaps in circles.
struct ProtoSchema {
  std::deque<ProtoMessage> messages;
  std::deque<ProtoEnum> enums;
};

// A FileDescriptorSet that has been read. Immutable.
class ProtoDescriptors {
 public:
  // Throws Error if `bytes` are none.
  explicit ProtoDescriptors(const std::string& bytes);
  ~ProtoDescriptors();

  // The full name of the message that `name` stands for, which may be its full name, that of its Java class,
  // or an end of its full name that no other has. Throws Error, offering others, if there is none.
  std::string Find(std::string_view name) const;

  // These take what Find gives.
  std::unique_ptr<const ProtoSchema> SchemaOf(const std::string& message) const;
  // A set of only that message and the types that it leads to, without comments, services or options that
  // the wire does not show.
  std::string Excerpt(const std::string& message) const;

 private:
  struct Files;
  std::unique_ptr<Files> files_;
};

// Those of `names` that differ from `name` only in case, underscores or what comes before a last dot, as a
// question. If there is none, `opening` and a list of them all.
std::string OfferProtoNames(std::string_view name, const std::vector<std::string>& names,
                            const std::string& opening);

}  // namespace penstock::ingress
