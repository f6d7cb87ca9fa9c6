// Takes JSON apart without parsing its numbers, since JSON.parse rounds a BIGINT or a DECIMAL to a double.
// The text must be valid.

// The text of each element of an array, or of an object's keys and values in turn.
export function jsonParts(text) {
  const parts = [];
  let depth = 0;
  let start = 0;
  for (let i = 0; i < text.length; i++) {
    const character = text[i];
    if (character === '"') {
      while (++i < text.length && text[i] !== '"') if (text[i] === "\\") i++;
    } else if ("[{".includes(character)) {
      if (++depth === 1) start = i + 1;
    } else if ("]}".includes(character) ? --depth === 0 : ",:".includes(character) && depth === 1) {
      parts.push(text.slice(start, i).trim());
      start = i + 1;
    }
  }
  return parts.filter((part) => part !== "");
}

// The text of each of an object's values, in order.
export const jsonValues = (text) => jsonParts(text).filter((_, index) => index % 2 === 1);

// The text of one of them.
export function jsonMember(text, key) {
  const parts = jsonParts(text);
  return parts.find((_, index) => index % 2 === 1 && JSON.parse(parts[index - 1]) === key);
}
