#pragma once

#include <string_view>

#include "ingress/formats/format.h"

// CSV cannot tell every NULL from a string, so jobs send their rows to a csv table as JSON.
namespace penstock::ingress {

// As the `header` of Format's calls, it says that the bytes are such rows. Logs hold it.
inline constexpr std::string_view kJsonRowsHeader{"\0json", 5};

// For those rows. Null if the table's own format serves.
FormatPtr JsonRowsFormat(const Format& own, const Schema& columns);

// `own`, which also reads them.
FormatPtr WithJsonRows(FormatPtr own, const Schema& columns);

}  // namespace penstock::ingress
