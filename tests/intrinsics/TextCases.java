import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** The loops of strings and of the simple charsets. */
final class TextCases {
  private static final String LATIN1 = "java/lang/StringLatin1";
  private static final String UTF16 = "java/lang/StringUTF16";
  private static final String BOTH = LATIN1 + " " + UTF16;
  private static final String CODING = "java/lang/StringCoding";

  private TextCases() {}

  static void register() {
    Case.of(BOTH, "hashCode", in -> in.spoiled((Object) encode(text(in, in.length()), isUtf16(in))));
    Case.of(BOTH, "equals|compareTo(UTF16|Latin1)?", TextCases::pair).sampled(200, 4);
    Case.of(BOTH, "indexOfChar", TextCases::charSearch).sampled(100, 4);
    Case.of(BOTH, "indexOf|indexOfLatin1", TextCases::textSearch).sampled(150, 4);
    Case.of(LATIN1, "inflate", in -> conversion(in, false, true));
    Case.of(UTF16, "compress", in -> conversion(in, true, false)).sampled(100, 4);
    Case.of(CODING, "implEncodeAsciiArray", in -> conversion(in, true, false)).sampled(100, 4);
    Case.of("sun/nio/cs/ISO_8859_1$Encoder", "implEncodeISOArray", in -> conversion(in, true, false)).sampled(100, 4);
    Case.of(UTF16, "getChars", TextCases::chars);
    Case.of(CODING, "hasNegatives|countPositives", TextCases::byteRange).sampled(100, 4);
    Case.of(UTF16, "getChar|putChar", TextCases::oneChar).sampled(40, 12);
  }

  private static boolean isUtf16(Inputs in) {
    return in.target.holder().getName().endsWith("UTF16");
  }

  /** Letters whose low and high bytes are easily mistaken for one another. */
  private static char letter(Inputs in) {
    return in.pick('a', '\0', '\u007f', '\u0080', '\u00ff', '\u0100', '\u0161', '\u6100', '\u6161', '\uffff');
  }

  /** Text of two letters, so that searches meet near misses, with perhaps an odd one in it. */
  private static char[] text(Inputs in, int length) {
    byte[] bits = in.bytes(length);
    char[] text = new char[length];
    for (int i = 0; i < length; i++) {
      text[i] = (char) ('a' + (bits[i] & 1));
    }
    for (int odd = in.below(3); odd > 0 && length > 0; odd--) {
      text[in.upTo(length - 1)] = letter(in);
    }
    return text;
  }

  private static byte[] encode(char[] text, boolean isUtf16) {
    byte[] bytes = new byte[isUtf16 ? 2 * text.length : text.length];
    if (isUtf16) {
      ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()).asCharBuffer().put(text);
    }
    for (int i = 0; !isUtf16 && i < text.length; i++) {
      bytes[i] = (byte) text[i];
    }
    return bytes;
  }

  private static Object[] pair(Inputs in) {
    char[] left = text(in, in.length());
    char[] right = Arrays.copyOf(left, in.oneIn(3) ? in.length() : left.length);
    if (right.length > 0 && in.oneIn(2)) {
      right[in.upTo(right.length - 1)] = letter(in);
    }
    boolean isMixed = in.target.name().matches("compareTo.+");
    return in.spoiled(encode(left, isUtf16(in)), encode(right, isUtf16(in) != isMixed));
  }

  private static Object[] charSearch(Inputs in) {
    char[] text = text(in, in.length());
    int end = in.upTo(text.length);
    int wanted = isUtf16(in) ? letter(in) : letter(in) & 0xff;
    return Inputs.of(encode(text, isUtf16(in)), wanted, in.upTo(end), end);
  }

  private static Object[] textSearch(Inputs in) {
    char[] text = text(in, in.length());
    int count = Math.min(text.length, 1 + in.below(12));
    int start = in.upTo(text.length - count);
    char[] wanted = in.oneIn(3) ? text(in, 1 + in.below(6)) : Arrays.copyOfRange(text, start, start + Math.max(count, 1));
    byte[] value = encode(text, isUtf16(in));
    byte[] pattern = encode(wanted, isUtf16(in) && !in.target.name().endsWith("Latin1"));
    if (in.target.type().parameterCount() == 2) {
      return in.spoiled(value, in.oneIn(20) ? new byte[0] : pattern);
    }
    int end = in.oneIn(2) ? text.length : in.upTo(text.length);
    return Inputs.of(value, end, pattern, wanted.length, in.oneIn(2) ? 0 : in.upTo(end));
  }

  private static Object buffer(Inputs in, int parameter, int length, boolean isWide) {
    char[] text = text(in, length);
    return in.type(parameter) == char[].class ? text : encode(text, isWide);
  }

  /** A source, its start, a target, its start, and a count. */
  private static Object[] conversion(Inputs in, boolean isSourceWide, boolean isTargetWide) {
    int count = in.length();
    int from = in.below(4);
    int to = in.below(4);
    Object source = buffer(in, 0, from + count + in.below(2), isSourceWide);
    return in.spoiled(source, from, buffer(in, 2, to + count + in.below(2), isTargetWide), to, count);
  }

  private static Object[] chars(Inputs in) {
    int count = in.length();
    int start = in.below(4);
    int to = in.below(4);
    return in.spoiled(buffer(in, 0, start + count, true), start, start + count, text(in, to + count), to);
  }

  private static Object[] byteRange(Inputs in) {
    int length = in.length();
    int count = in.upTo(length);
    return in.spoiled(buffer(in, 0, length, false), in.upTo(length - count), count);
  }

  /** The callers of these have checked the index. */
  private static Object[] oneChar(Inputs in) {
    int last = in.length();
    byte[] value = in.bytes(2 * last + 2);
    return in.target.name().equals("getChar")
        ? Inputs.of(value, in.upTo(last))
        : Inputs.of(value, in.upTo(last), in.anyInt());
  }
}
