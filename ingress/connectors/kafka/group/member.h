#pragma once

#include <memory>

#include "ingress/connectors/kafka/group/group.h"

namespace penstock::ingress {

// Joins the group from a thread of its own, and again after every outage. `sink` is null if the target is in
// the cluster.
std::shared_ptr<GroupJob> MakeGroupMember(GroupSpec spec, GroupTables tables,
                                          std::unique_ptr<engine::Sink> sink);

}  // namespace penstock::ingress
