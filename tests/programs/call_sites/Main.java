import static support.Checks.say;
import static support.Checks.show;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.SerializedLambda;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;

/** The call sites that javac makes for lambdas, concatenation and records. */
public final class Main extends ArrayList<String> {
  interface Marker {}

  interface General<T> {
    T make(T seed);
  }

  interface Special {
    String make(String seed);
  }

  interface Bridged extends General<String>, Special {}

  interface Stored extends Function<Integer, String>, Serializable {}

  interface Greeter {
    private String secret() {
      return "private in an interface";
    }

    default Supplier<String> greeting() {
      return this::secret;
    }
  }

  interface Broken extends Runnable {
    int FAILS = Integer.parseInt("none");

    default void other() {}
  }

  record Empty() {}

  record Everything(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text, List<?> list) {}

  record Box<T>(T value) {}

  /** Notes when it is turned into text. */
  record Noisy(StringBuilder order, String text) {
    @Override
    public String toString() {
      order.append(text);
      return text;
    }
  }

  private static long widen(long x) {
    return x << 33;
  }

  private static String members(Member[] members) {
    Function<Member, String> describe = member -> Modifier.toString(member.getModifiers()) + " " + member.getName();
    return Arrays.stream(members).map(describe).filter(it -> !it.contains("static")).sorted().toList().toString();
  }

  private static void describe(String label, Object lambda) {
    Class<?> type = lambda.getClass();
    say(label, type.getName().replaceAll("[0-9]+|/.*", "") + " " + Modifier.toString(type.getModifiers()));
    say(label, List.of(type.isHidden(), type.isSynthetic(), type.getNestHost(), List.of(type.getInterfaces())));
    say(label, type.getClassLoader() == Main.class.getClassLoader());
    say(label, type.getProtectionDomain() == Main.class.getProtectionDomain());
    say(label, members(type.getDeclaredFields()) + members(type.getDeclaredMethods()));
  }

  private static Runnable constant() {
    return () -> {};
  }

  @SuppressWarnings({"rawtypes", "unchecked"})
  private void lambdas() {
    long wide = 1L << 40;
    double real = 0.5;
    char letter = 'x';
    show("captures", ((Supplier<String>) () -> "" + letter + wide + size() + real)::get);
    say("one object", constant() == constant());
    say("unboxes and widens", ((ToLongFunction<Integer>) Main::widen).applyAsLong(3));
    say("unboxes a char", ((ToLongFunction<Character>) Main::widen).applyAsLong('a'));
    say("boxes", ((Function<String, Object>) String::length).apply("four").getClass());
    say("widens the result", ((ToDoubleFunction<String>) String::length).applyAsDouble("four"));
    say("unboxes the result", ((LongUnaryOperator) Long::valueOf).applyAsLong(7));
    say("unboxes an erased result", ((DoubleSupplier) new Box<>(7)::value).getAsDouble());
    show("unboxes null", () -> ((DoubleSupplier) new Box<Float>(null)::value).getAsDouble());
    ((Consumer<Long>) Main::widen).accept(1L);
    say("constructor", ((IntFunction<StringBuilder>) StringBuilder::new).apply(9).capacity());
    say("array", ((IntFunction<int[][]>) int[][]::new).apply(2).length);
    say("interface", ((Function<List<?>, Integer>) List::size).apply(List.of(1)));
    say("of Object", ((Function<Comparable<?>, String>) Comparable::toString).apply(5));
    say("private", new Greeter() {}.greeting().get());
    say("super", ((Supplier<String>) super::toString).get());
    say("variable arity", ((BiFunction<String, Integer, String>) String::format).apply("<%d>", 3));
    say("caller", ((Supplier<MethodHandles.Lookup>) MethodHandles::lookup).get().lookupClass().getNestHost());
    show("wrong argument", () -> ((Function) (Function<String, Integer>) String::length).apply(1));
    show("null receiver", () -> ((Function<String, Integer>) String::length).apply(null));
    show("null argument", () -> ((ToLongFunction<Integer>) Main::widen).applyAsLong(null));
    for (int attempt = 0; attempt < 2; attempt++) {
      show("broken interface", () -> (Broken) () -> {});
    }
    Bridged bridged = seed -> seed + seed;
    say("bridges", ((General<String>) bridged).make("a") + ((Special) bridged).make("b"));
    Supplier<StackTraceElement[]> trace = () -> new Throwable().getStackTrace();
    say("trace", Arrays.toString(trace.get()));
    describe("plain", (Supplier<Object>) () -> wide + letter);
    describe("marked", (Runnable & Marker) () -> {});
  }

  private static void serialization() throws Exception {
    long offset = 40;
    Stored stored = x -> "sum " + (x + offset);
    describe("serializable", stored);
    Method replace = stored.getClass().getDeclaredMethod("writeReplace");
    replace.setAccessible(true);
    say("form", (SerializedLambda) replace.invoke(stored));
    for (Stored lambda : List.<Stored>of(stored, Integer::toHexString, Object::toString)) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
        out.writeObject(lambda);
      }
      try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()))) {
        say("read back", ((Stored) in.readObject()).apply(26) + " " + Arrays.hashCode(bytes.toByteArray()));
      }
    }
    show("not serializable", () -> {
      new ObjectOutputStream(new ByteArrayOutputStream()).writeObject(constant());
      return "written";
    });
  }

  private static void concatenation(String text, Object none, char letter, long wide) {
    byte small = (byte) wide;
    float real = wide;
    say("all kinds", "" + (wide < 0) + small + (short) wide + letter + (int) wide + wide + real + (double) wide + none);
    say("one part", List.of("" + text, "" + none, "" + letter, "" + wide, "" + real, "" + small));
    say("two parts", List.of(text + none, text + "!", "!" + text, letter + text, text + wide));
    say("is new", List.of(text + "" != text, "" + text != text));
    say("wide constant", "λ" + text + 1 + letter);
    say("tags", "\1" + text + "\2" + wide + "\0");
    StringBuilder order = new StringBuilder();
    say("order", new Noisy(order, "a") + "-" + new Noisy(order, null) + wide + new Noisy(order, "c") + order.length());
    say("null text", new Noisy(order, null) + text);
  }

  private static void records() {
    say("empty", List.of(new Empty(), new Empty().hashCode(), new Empty().equals(new Empty())));
    List<Everything> all = new ArrayList<>();
    for (double real : new double[] {0.0, -0.0, Double.NaN, Double.NaN, 1e300}) {
      all.add(new Everything(real == 0, (byte) -1, 'é', (short) -2, 3, -4L << 40, 0, real, null, List.of(1)));
      all.add(new Everything(true, (byte) 1, 'Ж', (short) 2, -3, 4, (float) real, 0, "text", null));
    }
    for (Everything one : all) {
      say("record", one + " " + one.hashCode() + " " + all.stream().map(one::equals).toList());
    }
    say("others", List.of(new Box<>(1).equals(null), new Box<>(1).equals(1), new Box<>(1).equals(new Box<>(1L))));
    say("null text", new Box<>(new Noisy(new StringBuilder(), null)));
  }

  public static void main(String[] args) throws Exception {
    new Main().lambdas();
    serialization();
    concatenation("latin", null, 'é', Long.MIN_VALUE);
    concatenation("широкий", "other", 'Ж', -129);
    concatenation("", null, '\0', 0);
    records();
  }
}
