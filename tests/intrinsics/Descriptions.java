import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.StringJoiner;

/** Puts a value into words that are the same on every VM. */
final class Descriptions {
  /** A longer array of primitives is described by its hash. */
  private static final int MOST_ELEMENTS = 8;

  private Descriptions() {}

  static String of(Object value) {
    if (value instanceof Object[] elements) {
      StringJoiner text = new StringJoiner(", ", "(", ")");
      for (Object element : elements) {
        text.add(of(element));
      }
      return value.getClass() == Object[].class ? text.toString() : value.getClass().getName() + text;
    } else if (value instanceof Double || value instanceof Float) {
      // Decimal digits take long in an interpreter.
      return "double:" + Long.toHexString(Double.doubleToLongBits(((Number) value).doubleValue()));
    } else if (value instanceof Character letter) {
      return "char:" + (int) letter;
    } else if (value == null || value instanceof Number || value instanceof Boolean || value instanceof String) {
      return String.valueOf(value);
    } else if (value instanceof Class<?> type) {
      return type.getName();
    } else if (value instanceof IndexOutOfBoundsException || value instanceof ArrayStoreException) {
      return value.toString();
    } else if (value instanceof char[] letters && letters.length <= MOST_ELEMENTS) {
      // They may be line ends or lone surrogates.
      return "chars:" + Arrays.toString(new String(letters).chars().toArray());
    } else if (value.getClass().isArray()) {
      Object[] wrapped = {value};
      int length = Array.getLength(value);
      return length <= MOST_ELEMENTS ? Arrays.deepToString(wrapped) : length + "#" + Arrays.deepHashCode(wrapped);
    }
    return value instanceof Sample sample ? of(sample.fields()) : value.getClass().getName();
  }
}
