#pragma once

#include <string>
#include <string_view>

#include "engine/data/decoded.h"
#include "ingress/formats/protobuf_binding.h"

namespace penstock::ingress {

// Format::Decode, for one bare message or, if `is_delimited`, a run of them with a length before each.
engine::Decoded DecodeProtobuf(const ProtoBinding& binding, std::string_view bytes, bool is_delimited,
                               memory::Pool& pool);

// Format::WhyNeverWhole for such a run.
std::string WhyLengthIsCorrupt(std::string_view run);

}  // namespace penstock::ingress
