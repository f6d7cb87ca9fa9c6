#pragma once

#include "ingress/formats/format.h"

// The formats behind MakeFormat and MakeResultFormat, which are what other folders call.
namespace penstock::ingress {

FormatPtr MakeCsvFormat(const Schema& columns, Options& options, bool has_event_time);
FormatPtr MakeJsonFormat(const Schema& columns, Options& options, bool has_event_time);
FormatPtr MakePackedFormat(const Schema& columns, Options& options, bool has_event_time);
FormatPtr MakeProtobufFormat(const Schema& columns, Options& options, bool has_event_time);
SettledOptions SettleProtobufOptions(Options& options, const ReadWholeFile& read);

// Takes a Boolean option of Flink's of which we implement one value only.
void RequireIfGiven(Options& options, std::string_view key, bool supported);

}  // namespace penstock::ingress
