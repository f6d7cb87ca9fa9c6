#pragma once

#include "ingress/transports/endpoints.h"
#include "metrics/exposition.h"
#include "server/state/instance.h"

namespace penstock::server {

// The figures behind GET /metrics. Any thread but the engine's may call it.
metrics::Snapshot TakeSnapshot(Instance& instance, const ingress::Endpoints& endpoints);

}  // namespace penstock::server
