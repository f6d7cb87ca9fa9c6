#include "ingress/connectors/print/print.h"

#include <climits>

#include "ingress/connectors/descriptor_writer.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

// Java's spelling: a T, and no trailing part that is zero. An instant keeps its seconds and adds Z.
void RespellTimestamp(Type type, std::string& out) {
  out[out.rfind(' ')] = 'T';
  if (out.ends_with(".000")) out.resize(out.size() - 4);
  if (type.id == TypeId::kTimestampLtz) {
    out += 'Z';
  } else if (out.ends_with(":00")) {
    out.resize(out.size() - 3);
  }
}

void PrintRows(const Schema& schema, const std::string& prefix, engine::Columns columns, size_t rows,
               std::string& out) {
  for (size_t row = 0; row < rows; ++row) {
    out += prefix;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Type type = schema[i].type;
      if (i != 0) out += ", ";
      if (IsNull(type, *columns[i], row)) {
        out += "null";
        continue;
      }
      AppendValue(type, *columns[i], row, out);
      if (type.IsTimestamp()) RespellTimestamp(type, out);
    }
    out += "]\n";
  }
}

class PrintConnector final : public BasicConnector {
 public:
  explicit PrintConnector(const ConnectorSpec& spec)
      : BasicConnector("print", engine::Layout::Native(spec.columns)),
        columns_(spec.columns),
        to_standard_error_(spec.options.Boolean("standard-error").value_or(false)) {
    const std::string identifier = spec.options.String("print-identifier").value_or("");
    prefix_ = (identifier.empty() ? "" : identifier + "> ") + "+I[";
    spec.options.Integer("sink.parallelism", 1, INT_MAX);  // Flink's; it changes no row.
  }

  void CheckSink(bool overwrite) const override { RefuseOverwrite(overwrite); }

  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const override {
    CheckSink(start.overwrite);
    return MakeThreadSink(
        [schema = columns_, prefix = prefix_](engine::Columns columns, size_t rows, std::string& out) {
          PrintRows(schema, prefix, columns, rows, out);
        },
        to_standard_error_ ? MakeDescriptorOutlet(STDERR_FILENO, "standard error", "")
                           : MakeDescriptorOutlet(STDOUT_FILENO, "standard output", ""));
  }

 private:
  const Schema columns_;
  const bool to_standard_error_;
  std::string prefix_;
};

}  // namespace

ConnectorPtr MakePrintConnector(const ConnectorSpec& spec) { return std::make_shared<PrintConnector>(spec); }

}  // namespace penstock::ingress
