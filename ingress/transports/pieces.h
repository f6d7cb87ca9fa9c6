#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "engine/base/receipt.h"
#include "ingress/transports/fed_table.h"

// How every transport's rows reach a feed: in pieces that decode in little memory, whatever the size
// of the message. Any thread may call.
namespace penstock::ingress {

// Whole rows, and their place in their file.
struct Rows {
  Payload payload;
  // What Format::Decode takes: null if the payload may itself begin with a header.
  std::shared_ptr<const std::string> header;
  uint64_t lines_before = 0;
  std::shared_ptr<storage::SessionMessage> message;  // If they are that of a session, for the log.
};

// About the most bytes that one delivery to the table should hold.
size_t PieceBytes(const FedTable& table);

// Pushes `rows`, of which there may be none, with what `delivery` says of their producer. Its
// watermark, goodbye and flush follow the last of them, and its `done` gets the counts of all.
void PushRows(const FedTable& table, Rows rows, engine::Delivery delivery);

// Pushes rows as they are, in one delivery, whose `bytes` the caller has set.
void PushRaw(const FedTable& table, storage::RawRows rows, engine::Delivery delivery);

// Parts finish in any order, so this keeps the rejections with the lowest lines.
void AddReceipt(const Receipt& part, Receipt& total);

}  // namespace penstock::ingress
