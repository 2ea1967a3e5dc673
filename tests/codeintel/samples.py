"""One small shop, in each language."""

SAMPLES = {
    "cart.py": '''\
"""Carts."""
import os
from typing import overload

LIMIT = 10


class Cart:
    """A cart."""

    # In cents.
    @property
    def total(self) -> int:
        return self._total

    @total.setter
    def total(self, value):
        self._total = value  # Unchecked.
        # Nor is it rounded.

    async def add(self, item):
        def priced():
            return item.price

        self.total += priced()

    class Empty(Exception): ...


@overload
def parse(text: str) -> int: ...
def parse(text):
    return int(text)


def größe():
    return "大"
''',
    "cart.jsx": """\
"use strict";
import React, { memo } from "react";
const { join } = require("path");

/** A cart. */
export class Cart {
  get total() { return this.cents; }
  set total(value) { this.cents = value; }

  add(item) {
    this.total += sum(item.price, 0);
  }
  #clear = () => {};
}

export const sum = (a, b) => a + b;
const Row = memo(({ item }) => <li>{item.name}</li>);
const api = {
  get() {},
  put: async () => {}
};
exports.load = function* () {};
Legacy.prototype.save = function () {};
export default function () {}
""",
    "cart.ts": """\
import type { Money } from "./money";

export interface Item { price(): Money }
type Id = string;

@Injectable()
export class Cart {
  @Logged()
  // Adds one.
  add(item: Item): void {
  }
}

export function parse(text: string): number;
export function parse(text: unknown) { return Number(text); }

namespace Shop {
  export const open = async <T,>(cart: T) => cart;
}
""",
    "cart.tsx": """\
export const Row = ({ name }: { name: string }) => (
  <li title="é">{name}</li>
);
""",
    "cart.go": """\
package shop

import (
\t"fmt"
\tm "math"
)

// Cart holds items.
type Cart[T any] struct {
\titems []T
}

type (
\tPricer interface{ Price() int }
\tID     string
)

// Add adds one.
func (c *Cart[T]) Add(item T) {
\tfmt.Println(m.Pi, item)
}

func (ID) Add() {}

func init() {}
func init() {}
""",
    "cart.rs": """\
//! Carts.
use std::fmt::{self, Debug};

/// A cart.
#[derive(Clone)]
pub struct Cart {
    cents: u32,
}

impl Cart {
    /// In cents.
    #[inline]
    pub fn total(&self) -> u32 {
        self.cents.min(9)
    }
}

impl fmt::Display for Cart {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { write!(f, "é") }
}

impl Debug for Cart {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result { Ok(()) }
}

trait Priced { fn price(&self) -> u32; }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {}
}
""",
    "Cart.java": """\
package shop;

import java.util.List;

/** A cart. */
@Entity
public class Cart extends Base {
    Cart() {
        super();
    }

    /** Adds one. */
    @Override
    public void add(Item item) {
        items.add(new Line<Item>(item));
    }

    void add(final List<Item> all, int... counts) {}

    enum State { OPEN, PAID }
}
""",
}
