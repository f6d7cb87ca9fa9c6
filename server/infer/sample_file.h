#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "engine/base/descriptor.h"
#include "ingress/formats/unwrapper.h"

namespace penstock::server::infer {

// A file that can be read any number of times. A pipe is first copied to a temporary file with no name.
// Used by one thread. Throws Error, which leaves naming the file to the caller.
class SampleFile {
 public:
  // "-" is standard input.
  explicit SampleFile(const std::string& path);

  // What a table's 'path' must be, wherever its script is.
  const std::string& table_path() const { return table_path_; }
  bool is_standard_input() const { return table_path_ == kStandardInput; }

  // The first kStartBytes of its text.
  static constexpr size_t kStartBytes = size_t{1} << 20;
  std::string Start() const;

  // Passes its text to `take` in pieces, for as long as that returns true. `whole_rows` says where a piece
  // may end, as Format::WholeRows does.
  void ReadPieces(ingress::Wrapping wrapping, const std::function<size_t(std::string_view)>& whole_rows,
                  const std::function<bool(std::string_view)>& take) const;

 private:
  static constexpr std::string_view kStandardInput = "/dev/stdin";

  Descriptor descriptor_;
  off_t first_byte_ = 0;
  std::string table_path_;
};

}  // namespace penstock::server::infer
