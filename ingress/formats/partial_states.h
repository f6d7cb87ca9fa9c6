#pragma once

#include "ingress/formats/format.h"

namespace penstock::ingress {

// Partial states end to end, each a row: see engine/exchange/partial.h. Decode shares its payload, and Encode
// takes the first column alone.
FormatPtr PartialStatesFormat();
// As FormatOptions would give them.
std::vector<Option> PartialStatesOptions();

}  // namespace penstock::ingress
