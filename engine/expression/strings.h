#pragma once

#include <optional>
#include <string_view>

#include "engine/expression/kernel.h"

namespace penstock::engine {

// Of any number of strings.
Kernel ConcatKernel();

// Of a string and a pattern, in time bounded by the product of their lengths. `escape` is one
// character, or empty for none. A malformed pattern is an error.
Kernel LikeKernel(std::string_view escape);
// The same for one string, with the pattern prepared once. Nothing if the pattern is malformed.
std::optional<Kernel> ConstantLikeKernel(std::string_view pattern, std::string_view escape);

}  // namespace penstock::engine
