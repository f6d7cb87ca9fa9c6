#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ingress/formats/unwrapper.h"

namespace penstock::ingress {

// Removes one wrapping.
class Unwrapper::Layer {
 public:
  virtual ~Layer() = default;
  // Whether an input that starts so has it. Nothing if that takes more bytes to tell.
  virtual std::optional<bool> Recognise(std::string_view start) = 0;
  // Takes bytes off the front of `in`, and adds a bounded number to `out`. With no `in` it adds only what it
  // had no room for before. Throws Error.
  virtual void Convert(std::string_view& in, std::string& out) = 0;
  // Throws Error if the input cannot end here.
  virtual void Finish(std::string& out) = 0;
};

std::unique_ptr<Unwrapper::Layer> MakeJsonLinesLayer();

}  // namespace penstock::ingress
