import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;

/** How to test some methods: which arguments to give them, and what of their results is specified. */
final class Case {
  interface Sampler {
    /** The receiver, if there is one, and the arguments. */
    Object[] sample(Inputs in) throws Throwable;
  }

  interface Judge {
    /** What must be the same on every VM. */
    Object judge(Object[] arguments, Object result) throws Throwable;
  }

  private static final Map<String, List<Case>> BY_CLASS = new HashMap<>();

  private final Pattern methods;
  final Sampler sampler;
  Judge judge = (arguments, result) -> result;
  UnaryOperator<Object[]> shown = arguments -> arguments;
  int samples = 40;
  int constantSamples = 4;
  String substitute;
  String callType;

  private Case(String methods, Sampler sampler) {
    this.methods = Pattern.compile("(" + methods + ")(\\(.*)?");
    this.sampler = sampler;
  }

  /** Adds a case. Spaces part the classes. The pattern matches methods' names, with or without their descriptors. */
  static Case of(String classes, String methods, Sampler sampler) {
    Case test = new Case(methods, sampler);
    for (String name : classes.split(" ")) {
      BY_CLASS.computeIfAbsent(name, key -> new ArrayList<>()).add(test);
    }
    return test;
  }

  static Case find(String method) {
    int dot = method.indexOf('.');
    for (Case test : BY_CLASS.getOrDefault(method.substring(0, dot), List.of())) {
      if (test.methods.matcher(method.substring(dot + 1)).matches()) {
        return test;
      }
    }
    return null;
  }

  Case judgedBy(Judge judge) {
    this.judge = judge;
    return this;
  }

  /** Says what to print of the arguments, where they hold addresses or offsets. */
  Case showing(UnaryOperator<Object[]> shown) {
    this.shown = shown;
    return this;
  }

  /** Each constant sample is compiled on its own, and so costs far more than a variable one. */
  Case sampled(int samples, int constantSamples) {
    this.samples = samples;
    this.constantSamples = constantSamples;
    return this;
  }

  /** Calls another method, which is a thin wrapper of one that cannot be called directly. */
  Case through(String substitute) {
    this.substitute = substitute;
    return this;
  }

  /** Gives the descriptor with which a signature-polymorphic method is called. */
  Case calledAs(String callType) {
    this.callType = callType;
    return this;
  }
}
