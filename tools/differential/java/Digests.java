import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;

/** Sums up values by what the specifications fix, and so is the same on every VM. */
final class Digests {
  private Digests() {}

  /** Follows the fields of a program's objects to the given depth. */
  static long of(Object value, int depth) {
    if (value == null) {
      return -1;
    } else if (value instanceof Class<?> type) {
      return ofClass(type);
    } else if (value instanceof Throwable thrown) {
      return ofThrown(thrown);
    } else if (value instanceof Comparable) {
      return value.hashCode();
    } else if (value instanceof Object[] elements) {
      long digest = ofClass(value.getClass());
      for (Object element : elements) {
        digest = digest * 31 + of(element, depth);
      }
      return digest;
    } else if (value.getClass().isArray()) {
      return Arrays.deepHashCode(new Object[] {value});
    }
    return ofClass(value.getClass()) + (depth > 0 ? ofFields(value.getClass(), value, depth - 1) : 0);
  }

  /** The object's public fields, or for null the static fields that the class declares. */
  static long ofFields(Class<?> type, Object object, int depth) {
    long digest = 0;
    for (Field field : object == null ? type.getDeclaredFields() : type.getFields()) {
      if (Modifier.isStatic(field.getModifiers()) == (object == null) && !isHandle(field)) {
        try {
          digest += field.getName().hashCode() * of(field.get(object), depth);
        } catch (IllegalAccessException e) {
          throw new AssertionError(e);
        }
      }
    }
    return digest;
  }

  private static boolean isHandle(Field field) {
    return field.getType().getPackageName().equals("java.lang.invoke");
  }

  /** The name of a hidden class has an address in it. */
  private static long ofClass(Class<?> type) {
    return type.isHidden() ? ofClass(type.getSuperclass()) + 1 : type.getName().hashCode();
  }

  private static long ofThrown(Throwable thrown) {
    long digest = ofClass(thrown.getClass());
    for (StackTraceElement frame : thrown.getStackTrace()) {
      if (ProgramLoader.isGenerated(frame.getClassName())) {
        digest = digest * 31 + frame.getLineNumber();
      }
    }
    if (thrown instanceof IndexOutOfBoundsException) {
      return digest + of(thrown.getMessage(), 0);
    }
    return thrown instanceof Program.Failure failure ? digest + failure.code : digest;
  }
}
