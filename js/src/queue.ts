/** First in, first out. An array's `shift` takes time in proportion to its length, and this does not. */
export class Queue<T> {
  #incoming: T[] = [];
  #outgoing: T[] = []; // reversed

  get length(): number {
    return this.#incoming.length + this.#outgoing.length;
  }

  push(item: T): void {
    this.#incoming.push(item);
  }

  peek(): T | undefined {
    return this.#outgoing.at(-1) ?? this.#incoming[0];
  }

  shift(): T | undefined {
    if (this.#outgoing.length === 0) {
      [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), this.#outgoing];
    }
    return this.#outgoing.pop();
  }
}
