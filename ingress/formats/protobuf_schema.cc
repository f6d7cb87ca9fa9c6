#include "ingress/formats/protobuf_schema.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <set>

#include "engine/base/error.h"

namespace penstock::ingress {
namespace {

namespace pb = google::protobuf;

static_assert(static_cast<int>(ProtoKind::kSInt64) == pb::FieldDescriptor::TYPE_SINT64);

constexpr const char* kHowToMakeDescriptors =
    "make one with: protoc --include_imports --descriptor_set_out=FILE.desc FILE.proto";

class FirstBuildError final : public pb::DescriptorPool::ErrorCollector {
 public:
  void AddError(const std::string& file, const std::string& /*element*/, const pb::Message* /*descriptor*/,
                ErrorLocation /*location*/, const std::string& message) override {
    if (text.empty()) text = Quoted(file) + " cannot be used: " + Quoted(message);
  }

  std::string text;
};

std::string LettersAndDigits(std::string_view name) {
  std::string kept;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) kept += static_cast<char>(std::tolower(c));
  }
  return kept;
}

std::string ListOfNames(const std::vector<std::string>& names) {
  constexpr size_t kMostListed = 30;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMostListed); ++i) list += (i == 0 ? "" : ", ") + names[i];
  if (names.size() > kMostListed) list += " and " + std::to_string(names.size() - kMostListed) + " more";
  return list;
}

// Unless the file names its outer class, protoc makes a name of the file's own.
bool IsOuterClassOf(const pb::FileDescriptor& file, std::string_view name) {
  if (file.options().has_java_outer_classname()) return name == file.options().java_outer_classname();
  const std::string_view base = std::string_view(file.name()).substr(file.name().rfind('/') + 1);
  const std::string stem = LettersAndDigits(base.substr(0, base.rfind('.')));
  return LettersAndDigits(name) == stem || LettersAndDigits(name) == stem + "outerclass";
}

// `name` has dots for any dollar signs.
bool IsJavaClassOf(const pb::Descriptor& message, std::string_view name) {
  const pb::FileDescriptor& file = *message.file();
  const std::string& package =
      file.options().has_java_package() ? file.options().java_package() : file.package();
  if (!package.empty() && !name.starts_with(package + ".")) return false;
  name.remove_prefix(package.empty() ? 0 : package.size() + 1);
  const std::string inner =
      message.full_name().substr(file.package().empty() ? 0 : file.package().size() + 1);
  const size_t dot = name.find('.');
  return name == inner || (name.substr(dot + 1) == inner && IsOuterClassOf(file, name.substr(0, dot)));
}

uint64_t DefaultBitsOf(const pb::FieldDescriptor& field) {
  const auto signed_bits = [&](int64_t value) {
    const bool zigzags =
        field.type() == pb::FieldDescriptor::TYPE_SINT32 || field.type() == pb::FieldDescriptor::TYPE_SINT64;
    const auto bits = static_cast<uint64_t>(value);
    return zigzags ? (bits << 1) ^ (value < 0 ? UINT64_MAX : 0) : bits;
  };
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return signed_bits(field.default_value_int32());
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return signed_bits(field.default_value_int64());
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return field.default_value_uint32();
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return field.default_value_uint64();
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return std::bit_cast<uint64_t>(field.default_value_double());
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      return std::bit_cast<uint32_t>(field.default_value_float());
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return field.default_value_bool() ? 1 : 0;
    case pb::FieldDescriptor::CPPTYPE_ENUM:
      return signed_bits(field.default_value_enum()->number());
    default:
      return 0;
  }
}

// But for its pointers.
ProtoField PlainFieldOf(const pb::FieldDescriptor& field) {
  ProtoField plain{.name = field.name(),
                   .type_name = field.type_name(),
                   .number = static_cast<uint32_t>(field.number()),
                   .kind = static_cast<ProtoKind>(field.type()),
                   .is_repeated = field.is_repeated(),
                   .is_map = field.is_map(),
                   .is_packed = field.is_packed(),
                   .is_required = field.is_required(),
                   .has_presence = field.has_presence(),
                   .default_bits = DefaultBitsOf(field)};
  if (const pb::OneofDescriptor* oneof = field.real_containing_oneof()) plain.oneof = oneof->index();
  if (field.cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING)
    plain.default_bytes = field.default_value_string();
  if (field.message_type() != nullptr) plain.type_name = field.message_type()->full_name();
  if (field.enum_type() != nullptr) plain.type_name = field.enum_type()->full_name();
  return plain;
}

ProtoEnum PlainEnumOf(const pb::EnumDescriptor& type) {
  ProtoEnum plain{.is_closed = type.file()->syntax() != pb::FileDescriptor::SYNTAX_PROTO3};
  for (int i = 0; i < type.value_count(); ++i) {
    plain.names.emplace(type.value(i)->number(), type.value(i)->name());
    plain.numbers.emplace(type.value(i)->name(), type.value(i)->number());
  }
  return plain;
}

// A message, first, and the types that its fields lead to.
struct ReachedTypes {
  explicit ReachedTypes(const pb::Descriptor& first) {
    Add(&first, messages);
    for (size_t next = 0; next < messages.size(); ++next) {
      for (int i = 0; i < messages[next]->field_count(); ++i) {
        Add(messages[next]->field(i)->message_type(), messages);
        Add(messages[next]->field(i)->enum_type(), enums);
      }
    }
  }

  template <typename Descriptor>
  void Add(const Descriptor* type, std::vector<const Descriptor*>& list) {
    if (type != nullptr && places.emplace(type, list.size()).second) list.push_back(type);
  }

  std::vector<const pb::Descriptor*> messages;
  std::vector<const pb::EnumDescriptor*> enums;
  std::map<const void*, size_t> places;  // In either list.
};

// Copies the reached types of one file.
class FileExcerpter {
 public:
  FileExcerpter(const pb::FileDescriptor& file, const ReachedTypes& reached)
      : file_(file), reached_(reached) {}

  void AppendTo(pb::FileDescriptorSet& set) {
    pb::FileDescriptorProto& out = *set.add_file();
    for (int i = 0; i < file_.message_type_count(); ++i) {
      if (!Copy(*file_.message_type(i), *out.add_message_type())) out.mutable_message_type()->RemoveLast();
    }
    CopyEnums(file_, out);
    out.set_name(file_.name());
    if (!file_.package().empty()) out.set_package(file_.package());
    if (file_.syntax() == pb::FileDescriptor::SYNTAX_PROTO3) out.set_syntax("proto3");
    for (const std::string& name : imports_) out.add_dependency(name);
    if (out.message_type_size() + out.enum_type_size() == 0) set.mutable_file()->RemoveLast();
  }

 private:
  // False if nothing in it was reached. One that only holds what was has no fields.
  bool Copy(const pb::Descriptor& message, pb::DescriptorProto& out) {
    const bool is_reached = reached_.places.contains(&message);
    out.set_name(message.name());
    if (is_reached) CopyFields(message, out);
    for (int i = 0; i < message.nested_type_count(); ++i) {
      if (!Copy(*message.nested_type(i), *out.add_nested_type())) out.mutable_nested_type()->RemoveLast();
    }
    CopyEnums(message, out);
    return is_reached || out.nested_type_size() + out.enum_type_size() != 0;
  }

  void CopyFields(const pb::Descriptor& message, pb::DescriptorProto& out) {
    if (message.options().map_entry()) out.mutable_options()->set_map_entry(true);
    for (int i = 0; i < message.oneof_decl_count(); ++i)
      out.add_oneof_decl()->set_name(message.oneof_decl(i)->name());
    for (int i = 0; i < message.field_count(); ++i) {
      const pb::FieldDescriptor& field = *message.field(i);
      pb::FieldDescriptorProto& copy = *out.add_field();
      field.CopyTo(&copy);
      copy.clear_json_name();
      copy.clear_options();
      if (field.options().has_packed()) copy.mutable_options()->set_packed(field.options().packed());
      if (field.message_type() != nullptr) Import(*field.message_type()->file());
      if (field.enum_type() != nullptr) Import(*field.enum_type()->file());
    }
  }

  void CopyEnums(const auto& scope, auto& out) const {
    for (int i = 0; i < scope.enum_type_count(); ++i) {
      const pb::EnumDescriptor& type = *scope.enum_type(i);
      if (!reached_.places.contains(&type)) continue;
      pb::EnumDescriptorProto& copy = *out.add_enum_type();
      copy.set_name(type.name());
      if (type.options().allow_alias()) copy.mutable_options()->set_allow_alias(true);
      for (int j = 0; j < type.value_count(); ++j) {
        pb::EnumValueDescriptorProto& value = *copy.add_value();
        value.set_name(type.value(j)->name());
        value.set_number(type.value(j)->number());
      }
    }
  }

  void Import(const pb::FileDescriptor& other) {
    if (&other != &file_) imports_.insert(other.name());
  }

  const pb::FileDescriptor& file_;
  const ReachedTypes& reached_;
  std::set<std::string> imports_;
};

}  // namespace

struct ProtoDescriptors::Files {
  void Build(const pb::FileDescriptorProto& file) {
    // Sets may be joined end to end, and then repeat their imports.
    if (pool.FindFileByName(file.name()) != nullptr) return;
    for (const std::string& import : file.dependency()) {
      if (pool.FindFileByName(import) != nullptr) continue;
      if (first_fault.empty())
        first_fault = Quoted(file.name()) + " imports " + Quoted(import) + ", which does not come before it";
      return;
    }
    FirstBuildError error;
    const pb::FileDescriptor* built = pool.BuildFileCollectingErrors(file, &error);
    if (first_fault.empty()) first_fault = error.text;
    if (built == nullptr) return;
    in_order.push_back(built);
    for (int i = 0; i < built->message_type_count(); ++i) List(*built->message_type(i));
  }

  void List(const pb::Descriptor& message) {
    if (!message.options().map_entry()) messages.push_back(&message);
    for (int i = 0; i < message.nested_type_count(); ++i) List(*message.nested_type(i));
  }

  std::vector<std::string> NamesOf(const auto& is_wanted) const {
    std::vector<std::string> names;
    for (const pb::Descriptor* message : messages) {
      if (is_wanted(*message)) names.push_back(message->full_name());
    }
    return names;
  }

  pb::DescriptorPool pool;
  std::vector<const pb::FileDescriptor*> in_order;  // Each after its imports.
  std::vector<const pb::Descriptor*> messages;
  std::string first_fault;  // It matters only if the message that is wanted is missing.
};

ProtoDescriptors::ProtoDescriptors(const std::string& bytes) : files_(std::make_unique<Files>()) {
  pb::FileDescriptorSet set;
  if (!set.ParsePartialFromString(bytes) || set.file_size() == 0) {
    const bool is_source =
        bytes.find("message ") != std::string::npos && bytes.find('{') != std::string::npos;
    throw Error(
        is_source ? "it is the text of a .proto file, not a descriptor set" : "it is no descriptor set",
        kHowToMakeDescriptors);
  }
  for (const pb::FileDescriptorProto& file : set.file()) files_->Build(file);
}

ProtoDescriptors::~ProtoDescriptors() = default;

std::string ProtoDescriptors::Find(std::string_view name) const {
  std::string dotted(name.substr(name.starts_with('.') ? 1 : 0));
  std::replace(dotted.begin(), dotted.end(), '$', '.');
  auto found = files_->NamesOf([&](const pb::Descriptor& each) { return each.full_name() == dotted; });
  if (found.empty())
    found = files_->NamesOf([&](const pb::Descriptor& each) { return IsJavaClassOf(each, dotted); });
  // A file that could not be built may have the name too.
  if (found.empty() && !files_->first_fault.empty())
    throw Error("in the descriptor set, " + files_->first_fault, kHowToMakeDescriptors);
  if (found.empty())
    found =
        files_->NamesOf([&](const pb::Descriptor& each) { return each.full_name().ends_with("." + dotted); });
  if (found.size() == 1) return found[0];
  if (!found.empty())
    throw Error("several messages are named " + Quoted(name), "write one of " + ListOfNames(found));
  // The files that were asked for come after their imports, and are likelier to be meant.
  std::vector<std::string> all = files_->NamesOf([](const pb::Descriptor&) { return true; });
  std::reverse(all.begin(), all.end());
  throw Error("the descriptor set has no message " + Quoted(name),
              OfferProtoNames(dotted, all, "its messages are "));
}

std::unique_ptr<const ProtoSchema> ProtoDescriptors::SchemaOf(const std::string& message) const {
  const ReachedTypes reached(*files_->pool.FindMessageTypeByName(message));
  auto schema = std::make_unique<ProtoSchema>();
  for (const pb::EnumDescriptor* type : reached.enums) schema->enums.push_back(PlainEnumOf(*type));
  schema->messages.resize(reached.messages.size());
  for (const pb::Descriptor* type : reached.messages) {
    ProtoMessage& plain = schema->messages[reached.places.at(type)];
    plain.name = type->full_name();
    for (int i = 0; i < type->field_count(); ++i) {
      const pb::FieldDescriptor& field = *type->field(i);
      ProtoField& added = plain.fields.emplace_back(PlainFieldOf(field));
      if (field.message_type() != nullptr)
        added.message = &schema->messages[reached.places.at(field.message_type())];
      if (field.enum_type() != nullptr)
        added.enumeration = &schema->enums[reached.places.at(field.enum_type())];
    }
  }
  return schema;
}

std::string ProtoDescriptors::Excerpt(const std::string& message) const {
  const ReachedTypes reached(*files_->pool.FindMessageTypeByName(message));
  pb::FileDescriptorSet set;
  for (const pb::FileDescriptor* file : files_->in_order) FileExcerpter(*file, reached).AppendTo(set);
  return set.SerializeAsString();
}

std::string OfferProtoNames(std::string_view name, const std::vector<std::string>& names,
                            const std::string& opening) {
  const auto key_of = [](std::string_view full) {
    return LettersAndDigits(full.substr(full.rfind('.') + 1));
  };
  std::vector<std::string> near;
  for (const std::string& each : names) {
    if (key_of(each) == key_of(name)) near.push_back(Quoted(each));
  }
  if (!near.empty()) return "did you mean " + ListOfNames(near) + "?";
  return names.empty() ? "it has none" : opening + ListOfNames(names);
}

}  // namespace penstock::ingress
