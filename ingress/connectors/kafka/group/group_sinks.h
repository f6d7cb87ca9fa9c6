#pragma once

#include <memory>

#include "ingress/connectors/kafka/group/stage.h"

// The sinks of a group's stages. Each borrows what it is given.
namespace penstock::ingress {

// These two write into the writer's transaction: partial states to their ranges, and results to the target's
// topic.
std::unique_ptr<engine::Sink> MakeExchangeSink(const StageContext& context, Counter& sent_bytes);
std::unique_ptr<engine::Sink> MakeTargetSink(const StageContext& context);

// For a sink that outlasts its stages, and is written by one at a time. Neither Close nor Cancel reaches it.
std::unique_ptr<engine::Sink> BorrowSink(engine::Sink& sink);

}  // namespace penstock::ingress
