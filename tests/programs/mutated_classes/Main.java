import java.io.*;
import java.util.*;
import java.util.function.*;

/** Changes one byte of a class file at a time, and says which of the changed classes can be linked. */
public class Main {
  /** Has only what a class file of any version may. */
  public static class Plain<T> extends AbstractList<T> implements Serializable {
    static final long LIMIT = 1L << 40;
    Object[] items = new Object[4];

    public int size() {
      long total = 0;
      for (int index = 0; index < items.length; index++) {
        switch (index) {
          case 0: total += 2.5; break;
          case 1: total ^= LIMIT; break;
          default: total += items[index] instanceof int[] ? ((int[]) items[index])[0] : 1;
        }
      }
      return (int) total;
    }

    @SuppressWarnings("unchecked")
    public T get(int index) {
      try {
        synchronized (this) {
          return (T) (index < 0 ? new ArrayList<T>(-index) : new LinkedList<T>());
        }
      } catch (IllegalStateException | ClassCastException e) {
        throw new Error(e);
      } finally {
        modCount++;
      }
    }
  }

  public record Modern(String name, double weight) implements Supplier<IntFunction<String>> {
    public IntFunction<String> get() {
      return count -> count > weight ? name + count : name;
    }
  }

  static class Loader extends ClassLoader {
    boolean links(byte[] bytes) {
      try {
        defineClass(null, bytes, 0, bytes.length).getConstructors();
        return true;
      } catch (LinkageError | SecurityException refused) {
        return false;
      }
    }
  }

  static void mutate(Class<?> sample, int version) throws IOException {
    byte[] original = sample.getResourceAsStream(sample.getName() + ".class").readAllBytes();
    original[7] = (byte) version;
    System.out.println(sample.getName() + " as version " + version + " links: " + new Loader().links(original));
    Random random = new Random(version);
    for (int offset = 8; offset < original.length; offset++) {
      StringBuilder line = new StringBuilder().append("byte ").append(offset).append(':');
      for (int value : new int[] {original[offset] + 1, original[offset] - 1, random.nextInt()}) {
        byte[] changed = original.clone();
        changed[offset] = (byte) value;
        line.append(' ').append(value & 0xff).append(new Loader().links(changed) ? " links" : " is refused");
      }
      System.out.println(line);
    }
  }

  public static void main(String[] args) throws IOException {
    mutate(Plain.class, 49);
    mutate(Plain.class, 61);
    mutate(Modern.class, 61);
  }
}
