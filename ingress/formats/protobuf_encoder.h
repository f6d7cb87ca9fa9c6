#pragma once

#include <cstddef>
#include <string>

#include "engine/data/vector.h"
#include "ingress/formats/protobuf_binding.h"

namespace penstock::ingress {

// Format::Encode: a message a row, each after its length.
void EncodeProtobuf(const ProtoBinding& binding, engine::Columns columns, size_t rows, std::string& out);

}  // namespace penstock::ingress
