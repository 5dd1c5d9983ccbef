import java.util.function.IntSupplier;

/** Has the VM ask its loader for the class of a bootstrap method, to link the invokedynamic in toString. */
public record Linking() implements IntSupplier {
  @Override
  public int getAsInt() {
    return toString().length();
  }
}
