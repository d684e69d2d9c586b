// Which words two texts do not have in common.

// Scripts that are written without spaces differ by the character.
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|[\p{L}\p{M}\p{N}_]+|\s+|./gsu;
// Past this many pairs of words, all between the common start and the common end is marked.
const MOST_PAIRS = 100_000;
const CONTEXT = 60;

/** For each text, its pieces in order, as `{ text, differs }`. */
export function difference(one, other) {
  const [a, b] = [one, other].map((text) => text.match(WORD) ?? []);
  const [inA, inB] = commonWords(a, b);
  return [pieces(a, inA), pieces(b, inB)];
}

/** Without the middles of long unmarked pieces, so that every mark is near the top. */
export function abridged(all) {
  if (!all.some(({ differs }) => differs)) return all;
  return all.map(({ text, differs }, index) => {
    const letters = [...text];
    if (differs || letters.length <= 3 * CONTEXT) return { text, differs };
    const head = index > 0 ? letters.slice(0, CONTEXT) : [];
    const tail = index < all.length - 1 ? letters.slice(-CONTEXT) : [];
    return { text: [...head, "…", ...tail].join(""), differs };
  });
}

/** The indexes, in each list, of a longest common subsequence. */
function commonWords(a, b) {
  const [inA, inB] = [new Set(), new Set()];
  const keep = (i, j) => inA.add(i) && inB.add(j);
  let [start, endA, endB] = [0, a.length, b.length];
  while (start < Math.min(endA, endB) && a[start] === b[start]) keep(start, start++);
  while (start < Math.min(endA, endB) && a[endA - 1] === b[endB - 1]) keep(--endA, --endB);
  const [height, width] = [endA - start, endB - start];
  if (height * width > MOST_PAIRS) return [inA, inB];

  const longest = Array.from({ length: height + 1 }, () => new Uint16Array(width + 1));
  const isSame = (i, j) => a[start + i] === b[start + j];
  for (let i = height - 1; i >= 0; i -= 1) {
    for (let j = width - 1; j >= 0; j -= 1) {
      longest[i][j] = isSame(i, j)
        ? longest[i + 1][j + 1] + 1
        : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  for (let i = 0, j = 0; i < height && j < width; ) {
    if (isSame(i, j)) keep(start + i++, start + j++);
    else if (longest[i + 1][j] >= longest[i][j + 1]) i += 1;
    else j += 1;
  }
  return [inA, inB];
}

function pieces(words, common) {
  const isOwn = (index) => index in words && !common.has(index);
  const found = [];
  for (const [index, word] of words.entries()) {
    // A space between two marked words would break one change into many.
    const differs = isOwn(index) || (word === " " && isOwn(index - 1) && isOwn(index + 1));
    if (found.at(-1)?.differs === differs) found.at(-1).text += word;
    else found.push({ text: word, differs });
  }
  return found;
}
