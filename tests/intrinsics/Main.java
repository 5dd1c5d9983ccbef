import java.io.Writer;
import java.lang.invoke.MethodType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/**
 * Calls each method that one file lists on its case's samples, and writes to another what it returns, throws and
 * changes.
 */
public class Main {
  /** Enough calls for a caller to run in each tier. */
  static final int REPEATS = 6;

  /** Multiplies the number of samples, for a deeper search than the test suite's. */
  static final int SCALE = Integer.getInteger("scale", 1);

  static final StringBuilder OUTPUT = new StringBuilder();

  /** Holds the class's lock, so that there is a lock to ask about. */
  public static synchronized void main(String[] args) throws Throwable {
    NumberCases.register();
    ObjectCases.register();
    ArrayCases.register();
    TextCases.register();
    CodecCases.register();
    UnsafeCases.register();
    HandleCases.register();
    ThreadCases.register();
    List<String> methods = Files.readAllLines(Path.of(args[0]));
    List<String> missing = new ArrayList<>(methods);
    missing.removeIf(method -> Case.find(method) != null);
    if (!missing.isEmpty()) {
      throw new AssertionError("these have no case: " + missing);
    }
    try (Writer results = Files.newBufferedWriter(Path.of(args[1]))) {
      for (String method : methods) {
        check(method, Case.find(method));
        results.append(OUTPUT);
        OUTPUT.setLength(0);
      }
    }
    System.out.println("callers: " + Callers.count);
  }

  static void check(String method, Case test) throws Throwable {
    Target target = Target.parse(test.substitute == null ? method : test.substitute, test.callType);
    Inputs inputs = new Inputs(method.hashCode(), target);
    Function<Object[], Object> general = Callers.make(target, null, null);
    for (int i = 0; i < test.samples * SCALE; i++) {
      Object[] arguments = test.sampler.sample(inputs);
      call(method + " variable", test, general, arguments, i == 0 ? REPEATS : 2);
    }
    for (int i = 0; i < test.constantSamples * SCALE; i++) {
      Object[] arguments = test.sampler.sample(inputs);
      Callers.Passing[] passings = passings(target.type(), inputs, i);
      Function<Object[], Object> special = Callers.make(target, passings, arguments);
      call(method + " " + Arrays.toString(passings), test, special, arguments, REPEATS);
    }
  }

  /** Every other caller has only constants. */
  static Callers.Passing[] passings(MethodType type, Inputs inputs, int number) {
    Callers.Passing[] passings = new Callers.Passing[type.parameterCount()];
    for (int i = 0; i < passings.length; i++) {
      passings[i] = number % 2 == 0 ? Callers.Passing.CONSTANT : inputs.pick(Callers.Passing.values());
    }
    return passings;
  }

  /** The calls of one sample share its arguments, so each sees what the one before has changed. */
  static void call(String label, Case test, Function<Object[], Object> caller, Object[] arguments, int repeats)
      throws Throwable {
    OUTPUT.append(label).append(' ').append(Descriptions.of(test.shown.apply(arguments)));
    for (int i = 0; i < repeats; i++) {
      Object result = null;
      Throwable thrown = null;
      try {
        result = caller.apply(arguments);
      } catch (LinkageError e) {
        throw e;
      } catch (Throwable t) {
        thrown = t;
      }
      OUTPUT.append(" -> ").append(Descriptions.of(thrown != null ? thrown : test.judge.judge(arguments, result)));
      for (int index = 0; index < arguments.length; index++) {
        if (result == arguments[index] && result != null && result.getClass().isArray()) {
          OUTPUT.append(" is argument ").append(index);
        }
      }
    }
    OUTPUT.append(" leaves ").append(Descriptions.of(test.shown.apply(arguments))).append('\n');
  }
}
