import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Proxy;
import java.util.function.IntUnaryOperator;

/** Has hot code that depends on each thing that can change between two runs. With an argument, it then waits. */
public final class Main {
  private static final int CALLS = 20_000;

  static final int FACTOR = Integer.getInteger("factor", 3);
  static final boolean NEGATES = Boolean.getBoolean("negates");
  static final String GREETING = System.getenv().getOrDefault("GREETING", "hello");
  static final Base CONSTANT = Boolean.getBoolean("constant") ? create("Main$Other") : new Base();
  static final int LATE_AT = Integer.getInteger("late", CALLS / 2);

  static Base variable = new Base();
  static int calls;

  static class Base {
    int size(int x) {
      return x + 1;
    }
  }

  static final class Other extends Base {
    @Override
    int size(int x) {
      return x * 5;
    }
  }

  static final class Late {
    static final int[] TABLE = {7, 8};

    static {
      System.out.println("Late is initialized in call " + calls);
    }
  }

  /** Defines its own copy of Step. */
  static final class Loader extends ClassLoader {
    IntUnaryOperator step() throws IOException, ReflectiveOperationException {
      try (InputStream file = Main.class.getResourceAsStream("Step.class")) {
        byte[] bytes = file.readAllBytes();
        Class<?> step = defineClass("Step", bytes, 0, bytes.length, Main.class.getProtectionDomain());
        return (IntUnaryOperator) step.getConstructor().newInstance();
      }
    }
  }

  static Base create(String name) {
    try {
      return (Base) Class.forName(name).getDeclaredConstructor().newInstance();
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  static final class Inlines implements IntUnaryOperator {
    @Override
    public int applyAsInt(int x) {
      return Step.next(x);
    }
  }

  static final class Independent implements IntUnaryOperator {
    @Override
    public int applyAsInt(int x) {
      return Integer.reverseBytes(x) % 11;
    }
  }

  static int scales(int x) {
    return x * FACTOR;
  }

  static int negates(int x) {
    return NEGATES ? -x : x;
  }

  static int greets(int x) {
    return x + GREETING.length() + GREETING.charAt(1);
  }

  static int callsConstant(int x) {
    return CONSTANT.size(x);
  }

  static int callsVariable(int x) {
    return variable.size(x);
  }

  static int asserts(int x) {
    assert ++x != 0;
    return x;
  }

  static int initializes(int x) {
    return x < LATE_AT ? x : Late.TABLE[x & 1];
  }

  static final class Allocates implements IntUnaryOperator {
    @Override
    public int applyAsInt(int x) {
      Object[] objects = {new Base(), new int[x & 15], "text"};
      int[] numbers = (int[]) objects[1];
      for (int i = 0; i < numbers.length; i++) {
        numbers[i] += i * x;
      }
      return objects[x % 3].getClass().getName().length() + (numbers.length > 2 ? numbers[2] : 0);
    }
  }

  static void report(String label, IntUnaryOperator work) {
    long sum = 0;
    for (calls = 0; calls < CALLS; calls++) {
      sum = sum * 31 + work.applyAsInt(calls);
    }
    System.out.println(label + ": " + sum);
  }

  public static void main(String[] args) throws Exception {
    if (Boolean.getBoolean("variable")) {
      variable = create("Main$Other");
    }
    report("inlines", new Inlines());
    report("independent", new Independent());
    report("scales", Main::scales);
    report("negates", Main::negates);
    report("greets", Main::greets);
    report("constant", Main::callsConstant);
    report("variable", Main::callsVariable);
    report("asserts", Main::asserts);
    report("initializes", Main::initializes);
    report("allocates", new Allocates());
    report("own loader", new Loader().step());
    Class<?>[] interfaces = {IntUnaryOperator.class};
    Object proxy = Proxy.newProxyInstance(Main.class.getClassLoader(), interfaces, (self, method, x) -> x[0]);
    report("proxy", (IntUnaryOperator) proxy);
    if (Boolean.getBoolean("retransform")) {
      Agent.retransform();
      report("retransformed", new Inlines());
    }
    if (args.length > 0) {
      Thread.sleep(Long.MAX_VALUE);
    }
  }
}
