#pragma once

#include <cstdint>
#include <string_view>

#include "engine/data/decoded.h"
#include "ingress/formats/csv_header.h"
#include "memory/pool.h"

// Format::Decode and Format::CountRows for CSV. `at_start` if the bytes are a message or the start of
// a file, and so hold the header, if any.
namespace penstock::ingress {

engine::Decoded DecodeCsv(const CsvSettings& settings, const CsvHeader& header, std::string_view bytes,
                          bool at_start, memory::Pool& pool);

uint64_t CountCsvRows(const CsvSettings& settings, const CsvHeader& header, std::string_view bytes,
                      bool at_start);

}  // namespace penstock::ingress
