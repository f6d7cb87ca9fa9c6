#include <utility>

#include "engine/expression/strings.h"
#include "ingress/formats/formats.h"
#include "ingress/formats/protobuf_decoder.h"
#include "ingress/formats/protobuf_encoder.h"

namespace penstock::ingress {
namespace {

constexpr const char* kMessageKey = "protobuf.message-class-name";
constexpr const char* kDescriptorFileKey = "protobuf.descriptor-file";
constexpr const char* kDescriptorKey = "protobuf.descriptor-base64";

class ProtobufFormat final : public Format {
 public:
  ProtobufFormat(ProtoBinding binding, bool is_delimited)
      : binding_(std::move(binding)), is_delimited_(is_delimited) {}

  const engine::LayoutPtr& layout() const override { return binding_.layout; }

  size_t WholeRows(std::string_view bytes, std::optional<std::string_view> /*header*/) const override {
    return is_delimited_ ? LengthOfDelimited(bytes, SIZE_MAX) : 0;
  }
  std::string WhyNeverWhole(std::string_view bytes) const override {
    return is_delimited_ ? WhyLengthIsCorrupt(bytes) : "";
  }
  Wrapping wrapping() const override { return Wrapping::kGzip; }
  RowBounds row_bounds() const override { return is_delimited_ ? RowBounds::kLength : RowBounds::kMessage; }

  std::optional<FileHeader> Header(std::string_view /*bytes*/) const override { return FileHeader(); }

  uint64_t CountLines(std::string_view bytes) const override {
    return bytes.empty() ? 0 : CountRows(bytes, std::nullopt);
  }

  uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> /*header*/) const override {
    if (!is_delimited_) return 1;
    uint64_t rows = 0;
    for (std::string_view message; TakeDelimited(bytes, message);) ++rows;
    return rows + (bytes.empty() ? 0 : 1);
  }

  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> /*header*/,
                         memory::Pool& pool) const override {
    return DecodeProtobuf(binding_, payload.bytes, is_delimited_, pool);
  }

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    EncodeProtobuf(binding_, columns, rows, out);
  }

  std::string Preamble() const override { return {}; }
  std::string Continuation(const FileOutline& /*file*/) const override { return {}; }

 private:
  const ProtoBinding binding_;
  const bool is_delimited_;
};

// Blames the option for an Error.
template <typename Action>
auto UnderOption(const Options& options, const char* key, const std::string& opening, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    options.Refuse(key, opening + error.what(), error.hint());
  }
}

ProtoDescriptors GivenDescriptors(Options& options) {
  const std::optional<std::string> base64 = options.String(kDescriptorKey);
  if (!base64) {
    options.Refuse("format", "the protobuf format needs a 'protobuf.descriptor-file'",
                   "make one with: protoc --include_imports --descriptor_set_out=FILE.desc FILE.proto");
  }
  return UnderOption(options, kDescriptorKey, "cannot use 'protobuf.descriptor-base64': ", [&] {
    std::string bytes;
    engine::DecodeBase64(bytes, *base64);
    return ProtoDescriptors(bytes);
  });
}

ProtoDescriptors DescriptorsInFile(Options& options, const std::string& path, const ReadWholeFile& read) {
  if (options.String(kDescriptorKey)) {
    options.Refuse(kDescriptorKey, "'protobuf.descriptor-base64' stands in for 'protobuf.descriptor-file'",
                   "remove one of them");
  }
  const std::string bytes = UnderOption(options, kDescriptorFileKey, "", [&] { return read(path); });
  return UnderOption(options, kDescriptorFileKey, "cannot use " + Quoted(path) + ": ",
                     [&] { return ProtoDescriptors(bytes); });
}

std::string ChosenMessage(Options& options, const ProtoDescriptors& descriptors) {
  const std::optional<std::string> name = options.String(kMessageKey);
  if (!name) {
    options.Refuse("format", "the protobuf format needs a 'protobuf.message-class-name'",
                   "give the full name of the message that holds a row, such as 'com.example.Reading'");
  }
  return UnderOption(options, kMessageKey, "", [&] { return descriptors.Find(*name); });
}

}  // namespace

SettledOptions SettleProtobufOptions(Options& options, const ReadWholeFile& read) {
  // It is in every checkpoint of the table's jobs, and in every producer's handshake.
  constexpr size_t kMostExcerptBytes = size_t{1} << 20;
  const std::optional<std::string> path = options.String(kDescriptorFileKey);
  const ProtoDescriptors descriptors =
      path ? DescriptorsInFile(options, *path, read) : GivenDescriptors(options);
  const std::string message = ChosenMessage(options, descriptors);
  const std::string excerpt = descriptors.Excerpt(message);
  if (excerpt.size() > kMostExcerptBytes)
    options.Refuse(kMessageKey, "the descriptors of " + message + " and its fields take more than 1 MiB");
  std::string base64;
  engine::ToBase64(base64, excerpt);
  return {{kDescriptorFileKey, std::nullopt}, {kDescriptorKey, base64}, {kMessageKey, message}};
}

FormatPtr MakeProtobufFormat(const Schema& columns, Options& options, bool /*has_event_time*/) {
  options.String(kDescriptorFileKey);  // It has been settled, but is offered for a misspelling.
  const ProtoDescriptors descriptors = GivenDescriptors(options);
  ProtoBinding binding = BindProto(descriptors.SchemaOf(ChosenMessage(options, descriptors)), columns,
                                   options.Boolean("protobuf.read-default-values").value_or(false));
  binding.null_string = options.String("protobuf.write-null-string-literal").value_or("");
  const bool is_delimited = options.Choice("protobuf.framing", {"length-delimited", "none"}) != 1U;
  return std::make_shared<ProtobufFormat>(std::move(binding), is_delimited);
}

}  // namespace penstock::ingress
