#pragma once

namespace penstock::ingress {

// Thrown by a wait on a connector's thread once that has been asked to stop. Let it pass.
struct Stopped {};

}  // namespace penstock::ingress
